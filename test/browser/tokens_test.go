package browser

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

func TestTokensAndSessionsEndWhenTheyAreToldTo(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.list("dir: app", "dir: payments")
	s.push("List the stacks")
	admin := s.token("admin", config.Admin)
	b := s.phone()
	works := func(token string) bool {
		_, err := protocol.Get[protocol.Caller](t.Context(), s.client(token), "/caller")
		return err == nil
	}

	t.Log("Signing out ends every session that the browser has had.")
	var sessions []*network.Cookie
	for range 2 {
		link, err := protocol.Send[protocol.SignInLink](t.Context(), s.client(admin), http.MethodPost, "/links", protocol.None{})
		require.NoError(t, err)
		b.open(link.Path)
		sessions = append(sessions, b.ownCookies()...)
	}
	require.NotEqual(t, sessions[0].Value, sessions[1].Value)
	require.Equal(t, []string{"/signin", "/tokens"}, []string{s.leadsTo(sessions[0]), s.leadsTo(sessions[1])})
	b.follow("header button")
	require.Equal(t, "/signin", s.leadsTo(sessions[1]))

	t.Log("A browser ends with its token.")
	b.signIn(admin)
	b.follow("header a[href='/tokens']")
	require.Regexp(t, `ends in 5\d min`, b.words("tr:has(.badge.good)"))

	t.Log("Neither a reload nor going back makes a second token.")
	create := func(person, stacks string) (secret string) {
		b.fill("form[action='/tokens'] input[name=person]", person)
		b.fill("input[name=stacks]", stacks)
		b.follow("#create")
		_, secret, _ = strings.Cut(b.text("#secret"), "STACKRUN_TOKEN=")
		return secret
	}
	first := create("bob@example.test", "app/*,payments/*")
	require.Zero(t, b.count("#warning"))
	b.shoot("token-created")
	run(b, chromedp.Reload())
	b.follow("header a[href='/deliveries']")
	run(b, chromedp.KeyEvent("j"))
	require.Contains(t, b.text(":focus"), "main")
	run(b, chromedp.NavigateBack())
	require.Equal(t, "Tokens", b.text("h1"))
	require.Zero(t, b.count("#secret"))
	require.Equal(t, 1, strings.Count(b.text("tbody"), "bob@example.test"))
	run(b, chromedp.KeyEvent("j"))
	require.Equal(t, 1, b.count("tr:focus"))

	bob := s.phone()
	bob.open("/signin")
	bob.signIn(first)
	stacks, err := protocol.Get[[]protocol.Stack](t.Context(), s.client(first), "/stacks")
	require.NoError(t, err)
	require.Len(t, stacks, 2)

	t.Log("A pattern that matches nothing is pointed out.")
	var other string
	for _, pattern := range []string{"app", "app/"} {
		other = create("ci", pattern)
		require.Equal(t, fmt.Sprintf(`The pattern %q matches no stack; did you mean "app/*"?`, pattern), b.text("#warning"))
	}
	require.Empty(t, create("ci", "  "))
	require.Equal(t, "Say which stacks the token is for, as in app/*, or ** for all.", b.words("[role=alert]"))

	t.Log("Revoking asks first, and then says what it has ended.")
	b.fill("form[action='/tokens/revoke'] input", "bob")
	b.follow("#leaver")
	require.Equal(t, 2, strings.Count(b.text("tbody"), "bob@example.test"))
	require.True(t, works(first))
	b.follow("#revoke")
	require.Equal(t, "You revoked 1 browser of bob@example.test, 1 token of bob@example.test.", b.text("#revoked"))
	require.False(t, works(first))
	bob.open("/")
	require.Equal(t, "Sign in", bob.text("h1"))

	b.follow("a[aria-label='Revoke " + store.TokenID(other) + "']")
	require.True(t, works(other))
	b.follow("#revoke")
	require.Equal(t, "You revoked 1 token of ci.", b.text("#revoked"))
	require.False(t, works(other))

	b.open("/nowhere")
	require.Equal(t, "Not found", b.text("h1"))
	require.Equal(t, http.StatusOK, b.follow("header a[href='/runs']"))
}

// leadsTo returns the page on which someone with a cookie ends up if they ask for their tokens.
func (s *scene) leadsTo(cookie *network.Cookie) string {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.server.URL+"/tokens", nil)
	require.NoError(s.t, err)
	request.AddCookie(&http.Cookie{Name: cookie.Name, Value: cookie.Value})
	response, err := s.server.Client().Do(request)
	require.NoError(s.t, err)
	require.NoError(s.t, response.Body.Close())
	return response.Request.URL.Path
}
