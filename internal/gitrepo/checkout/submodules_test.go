package checkout_test

import (
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/sshgit"
)

func TestSubmodulesOfAMergeOverSSH(t *testing.T) {
	server := sshgit.Start(t)
	inner, lib, repo := server.Repo("other/inner.git"), server.Repo("acme/lib.git"), server.Repo("acme/infra.git")
	inner.Write("data", "pinned")
	first := lib.Ship()
	sshgit.Link(lib, "inner", "git@127.0.0.1:other/inner.git", inner.Ship())
	inner.Write("data", "later")
	inner.Ship()

	sshgit.Link(repo, "app/my lib", "../lib.git", first)
	sshgit.Link(repo, "unwanted", "../missing.git", first)
	repo.Git("config", "--file", ".gitmodules", "submodule.unwanted.update", "none")
	merge := checkout.Merge{Fork: repo.Commit()}
	repo.Write("README", "moved on")
	merge.Base = repo.Ship()
	repo.Git("switch", "--quiet", "--create", "topic", merge.Fork)
	sshgit.Link(repo, "app/my lib", "../lib.git", lib.Ship())
	merge.Head = repo.Ship()

	remote := forge.NewRemote(config.Host{SSH: &config.SSH{URL: server.URL}}, "acme/infra.git", "", "")
	remote.SSH = &forge.SSHKey{Private: server.Key, KnownHosts: server.KnownHosts}
	for old, history := range map[bool]string{false: "1\n", true: "2\n"} {
		server.Old.Store(old)
		work := harness.Shell{T: t, Dir: t.TempDir(), Env: repo.Env}
		require.NoError(t, checkout.Merged(t.Context(), work.Dir, work.Env, remote, merge))
		require.NoError(t, checkout.Submodules(t.Context(), work.Dir, work.Env, remote))
		require.Equal(t, "pinned", work.Run("cat", "app/my lib/inner/data").Stdout)
		require.Equal(t, history, work.Run("git", "-C", "app/my lib/inner", "rev-list", "--count", "--all").Stdout)
	}
}

// serve starts a Git server for the requests that admit lets through. It returns its
// address, and a function that makes a repository there.
func serve(t *testing.T, admit func(http.ResponseWriter, *http.Request) bool) (string, func(string) *harness.Repo) {
	dir := t.TempDir()
	git := &cgi.Handler{Path: harness.Tool(t, "git"), Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1"}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if admit(w, r) {
			git.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, func(name string) *harness.Repo {
		repo := harness.NewRepo(t, filepath.Join(dir, name))
		repo.Git("init", "--quiet", "--bare", "--initial-branch=main", filepath.Join(dir, name))
		repo.Write("data", name+" ")
		return repo
	}
}

func TestAPasswordStaysWithItsHost(t *testing.T) {
	challenge := func(w http.ResponseWriter) bool {
		w.Header().Set("WWW-Authenticate", "Basic")
		w.WriteHeader(http.StatusUnauthorized)
		return false
	}
	abroad, newPublic := serve(t, func(w http.ResponseWriter, r *http.Request) bool {
		assert.Empty(t, r.Header.Values("Authorization"))
		return !strings.HasPrefix(r.URL.Path, "/private") || challenge(w)
	})
	home, newPrivate := serve(t, func(w http.ResponseWriter, r *http.Request) bool {
		if rest, moved := strings.CutPrefix(r.RequestURI, "/moved"); moved {
			http.Redirect(w, r, abroad+rest, http.StatusFound)
			return false
		}
		_, password, _ := r.BasicAuth()
		return password == "secret" || challenge(w)
	})
	repo, public := newPrivate("infra"), newPublic("public").Ship()
	remote := forge.NewRemote(config.Host{URL: home}, "infra", "x", "secret")
	work := harness.Shell{T: t, Env: repo.Env}
	checkOut := func() error {
		work.Dir = t.TempDir()
		require.NoError(t, checkout.Merged(t.Context(), work.Dir, work.Env, remote, checkout.Merge{Head: repo.Ship()}))
		return checkout.Submodules(t.Context(), work.Dir, work.Env, remote)
	}
	sshgit.Link(repo, "a", "git@127.0.0.1:lib", newPrivate("lib").Ship())
	sshgit.Link(repo, "b", abroad+"/public", public)
	sshgit.Link(repo, "c", "../moved/public", public)
	require.NoError(t, checkOut())
	require.Equal(t, "lib public public ", work.Run("cat", "a/data", "b/data", "c/data").Stdout)

	for url, want := range map[string]string{
		abroad + "/private": "without a credential", "../moved/private": "credential may read it", "file://" + repo.Dir: "is refused", "": "has no URL",
	} {
		sshgit.Link(repo, "0", url, public)
		require.Regexp(t, `(?s)submodule "0": .*`+want, checkOut())
	}

	_, err := gitrepo.Reader{}.Tree(t.Context(), forge.Remote{URL: abroad + "/public"}, public)
	require.NoError(t, err)
	_, err = gitrepo.Reader{}.Refs(t.Context(), forge.Remote{URL: abroad + "/private"})
	require.ErrorContains(t, err, "give its host a readToken")
}
