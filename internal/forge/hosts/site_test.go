package hosts_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/forge/hook"
	"github.com/stackrun/stackrun/test/fakehost"
	"github.com/stackrun/stackrun/test/harness"
)

const repository = "acme/infra"

// site is a client, its fake host, and a clone whose one commit, root, is on main.
type site struct {
	forge.Host
	t    *testing.T
	kind config.HostType
	fake *fakehost.Host
	repo *harness.Repo
	root string
}

func newSite(t *testing.T, kind config.HostType, app bool) site {
	s := site{t: t, kind: kind}
	if app {
		s.Host, s.fake, _ = withApp(t)
	} else {
		s.Host, s.fake = withTokens(t, kind)
	}
	s.repo = harness.NewRepo(t, s.fake.Serve(kind, repository))
	s.root = s.repo.Ship()
	return s
}

func onEachHost(t *testing.T, test func(*testing.T, site)) {
	t.Run("GitHub", func(t *testing.T) { test(t, newSite(t, config.GitHub, false)) })
	t.Run("GitHubApp", func(t *testing.T) { test(t, newSite(t, config.GitHub, true)) })
	t.Run("GitLab", func(t *testing.T) { test(t, newSite(t, config.GitLab, false)) })
}

// ship pushes a commit on top of another as a branch.
func (s site) ship(branch, parent string) string {
	s.repo.Git("fetch", "--quiet")
	s.repo.Git("checkout", "--quiet", "-B", branch, parent)
	s.repo.Write(branch, parent)
	s.repo.Git("add", "--all")
	s.repo.Git("commit", "--quiet", "--message", "Change "+branch)
	s.repo.Push()
	s.fake.Pushed(branch)
	return s.repo.Head()
}

// open opens ann's request to merge a new branch into main.
func (s site) open(branch string) int {
	s.ship(branch, s.root)
	return s.fake.Open("ann", branch, "main", false)
}

func (s site) pull(number int) forge.Pull {
	s.t.Helper()
	pull, err := s.Pull(s.t.Context(), repository, number)
	require.NoError(s.t, err)
	return pull
}

// listen returns a function that takes the deliveries since it was last called, as
// the subject of each.
func (s site) listen(secret string) func() []any {
	heard := make(chan any, 100)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch d, err := hook.Parse(s.kind, r.Header, body); {
		case err != nil || d.ID == "" || !hook.Verify(s.kind, secret, r.Header, body):
			w.WriteHeader(http.StatusBadRequest)
		case d.Push != nil:
			heard <- *d.Push
		case d.Pull != nil:
			heard <- *d.Pull
		case d.Comment != nil:
			heard <- *d.Comment
		case d.Button != nil:
			heard <- *d.Button
		}
	}))
	s.t.Cleanup(server.Close)
	s.fake.Subscribe(server.URL, secret)
	return func() (subjects []any) {
		for len(heard) > 0 {
			subjects = append(subjects, <-heard)
		}
		return subjects
	}
}
