package gitrepo_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/local/remote"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/test/harness"
)

func TestReadingARepository(t *testing.T) {
	for _, protocol := range []string{"version=2", ""} {
		git := &remote.Server{Dir: t.TempDir(), PushToken: "push", ReadToken: "read", Pushed: func(context.Context, remote.Push) []string { return nil }}
		var posts atomic.Int32
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPost {
				posts.Add(1)
			}
			if protocol == "" {
				r.Header.Del("Git-Protocol")
			}
			git.ServeHTTP(w, r)
		}))
		defer server.Close()
		as := func(password string) string {
			return strings.Replace(server.URL, "://", "://x:"+password+"@", 1) + "/infra.git"
		}
		repo := harness.NewRepo(t, as("push"))
		repo.Write("stackrun.yaml", "stacks: [{dir: alias}]")
		repo.Write("ü dir/Pulumi.yaml", "name: app")
		repo.Write("ü dir/data", "old")
		require.NoError(t, os.Symlink("ü dir", filepath.Join(repo.Dir, "alias")))
		old := repo.Commit()
		repo.Git("tag", "--annotate", "--message", "One", "v1")
		repo.Write("ü dir/data", "new")
		head := repo.Commit()
		repo.Git("tag", "light")
		repo.Push("--tags", "main", "main:release/1")
		require.NotZero(t, repo.Try("git", "push", as("read"), "main:other").Code, "the read token cannot push")

		source := forge.Remote{URL: server.URL + "/infra.git", Username: "x", Password: "read"}
		refs, err := gitrepo.Reader{}.Refs(t.Context(), source)
		require.NoError(t, err)
		require.Equal(t, selection.Refs{
			DefaultBranch: "main", Branches: map[string]string{"main": head, "release/1": head}, Tags: map[string]string{"v1": old, "light": head},
		}, refs)

		posts.Store(0)
		tree, err := gitrepo.Reader{}.Tree(t.Context(), source, old)
		require.NoError(t, err)
		settings, err := selection.ReadSettings(tree)
		require.NoError(t, err)
		project, err := selection.Locate(tree, settings.Stacks[0].Dir)
		require.NoError(t, err)
		require.Equal(t, "app in ü dir", project.Name+" in "+project.Dir)
		if protocol != "" {
			require.EqualValues(t, 2, posts.Load(), "one request for the trees and one for the contents")
		}

		work := harness.Shell{T: t, Dir: t.TempDir(), Env: repo.Env}
		require.NoError(t, checkout.Merged(t.Context(), work.Dir, work.Env, source, checkout.Merge{Head: old, HeadRef: "refs/heads/main"}))
		require.Equal(t, old+"\n", work.Run("git", "rev-list", "--all", "HEAD").Stdout)
		require.Equal(t, "old", work.Run("cat", "alias/data").Stdout)
		require.NotRegexp(t, "read|Authorization", work.Run("cat", ".git/config").Stdout)

		missing := strings.Repeat("1", 40)
		_, err = gitrepo.Reader{}.Tree(t.Context(), source, missing)
		require.ErrorContains(t, err, "reading commit 1111111")
		require.ErrorContains(t, checkout.Merged(t.Context(), t.TempDir(), work.Env, source, checkout.Merge{Head: missing, HeadRef: "refs/heads/main"}), "git fetch")
		source.Password = "wrong"
		_, err = gitrepo.Reader{}.Refs(t.Context(), source)
		require.ErrorContains(t, err, "refused the credential")
	}
}

// Seven small trees that name each other make ten million files.
func TestATreeWithTooManyFilesIsRefused(t *testing.T) {
	git := &remote.Server{Dir: t.TempDir(), PushToken: "push", ReadToken: "read", Pushed: func(context.Context, remote.Push) []string { return nil }}
	server := httptest.NewServer(git)
	defer server.Close()
	repo := harness.NewRepo(t, strings.Replace(server.URL, "://", "://x:push@", 1)+"/infra.git")
	entry := "100644 blob " + repo.Git("hash-object", "-w", "--stdin")
	for range 7 {
		for repo.Stdin = ""; len(repo.Stdin) < 10*len(entry); {
			repo.Stdin += fmt.Sprintf("%s\t%d\n", entry, strings.Count(repo.Stdin, "\n"))
		}
		entry = "040000 tree " + repo.Git("mktree")
	}
	commit := repo.Git("commit-tree", "-m", "Many", strings.Fields(entry)[2])
	repo.Push(commit + ":refs/heads/main")
	_, err := gitrepo.Reader{}.Tree(t.Context(), forge.Remote{URL: server.URL + "/infra.git", Username: "x", Password: "read"}, commit)
	require.ErrorContains(t, err, "it has more than 1000000 files")
}
