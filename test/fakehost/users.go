package fakehost

import (
	"slices"
	"strings"
)

// user is someone who has been granted access, opened a request or commented. Their
// email address is their name at example.test.
type user struct {
	name   string
	writes bool
}

// Grant gives users write access. Everyone else can only read.
func (h *Host) Grant(users ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range users {
		id := h.signUp(name)
		h.users[id-1].writes = true
	}
}

// userID returns 0 for someone whom the host does not know.
func (h *Host) userID(name string) int {
	return 1 + slices.IndexFunc(h.users, func(u user) bool { return strings.EqualFold(u.name, name) })
}

func (h *Host) signUp(name string) (id int) {
	if h.userID(name) == 0 {
		h.users = append(h.users, user{name: name})
	}
	return h.userID(name)
}

// withEmail returns the name of the user with an address, or "".
func (h *Host) withEmail(email string) string {
	if name, ok := strings.CutSuffix(email, "@example.test"); ok && h.userID(name) != 0 {
		return name
	}
	return ""
}
