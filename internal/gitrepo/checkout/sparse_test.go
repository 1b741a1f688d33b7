package checkout_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/test/harness"
)

func files(work harness.Shell) []string {
	return strings.Split(strings.TrimSpace(work.Run("sh", "-c", "find . -path ./.git -prune -o -type f -print | cut -c3- | sort").Stdout), "\n")
}

func TestAPartOfAMerge(t *testing.T) {
	url, newRepo := serve(t, func(http.ResponseWriter, *http.Request) bool { return true })
	repo, remote := newRepo("infra"), forge.Remote{URL: url + "/infra"}
	for _, file := range []string{"app [1]/a", "app [1]/b", "lib/x/real", "lib/y/unread", "src/main", "other/big", "other/package.json", "docs/a.md", "docs/b.png"} {
		repo.Write(file, file)
	}
	repo.Write("other/both", "1\n2\n3\n4\n5\n")
	repo.Run("sh", "-ec", "ln -s ../hop/real 'app [1]/link'; ln -s lib/x hop")
	merge := checkout.Merge{Fork: repo.Commit()}
	repo.Write("app [1]/a", "base ")
	repo.Write("other/both", "one\n2\n3\n4\n5\n")
	merge.Base = repo.Ship()
	repo.Git("switch", "--quiet", "--create", "topic", merge.Fork)
	repo.Write("app [1]/b", "head ")
	repo.Write("other/both", "1\n2\n3\n4\nfive\n")
	merge.Head = repo.Ship()
	part := checkout.Sparse{Paths: []string{"app [1]"}, Globs: []string{"**/*.{md,txt}"}, More: func() ([]string, []string) { return []string{"src"}, []string{"package.json"} }}

	for _, filters := range []string{"false", "true"} {
		for _, setting := range []string{"allowFilter", "allowAnySHA1InWant"} {
			repo.Git("-C", repo.Git("remote", "get-url", "origin"), "config", "uploadpack."+setting, filters)
		}
		work := harness.Shell{T: t, Dir: t.TempDir(), Env: repo.Env}
		require.NoError(t, checkout.Part(t.Context(), work.Dir, work.Env, remote, merge, part))
		require.Equal(t, []string{"app [1]/a", "app [1]/b", "docs/a.md", "lib/x/real", "other/package.json", "src/main"}, files(work))
		require.Equal(t, "base head lib/x/real", work.Run("cat", "app [1]/a", "app [1]/b", "app [1]/link").Stdout)
		objects := work.Run("git", "cat-file", "--batch-all-objects", "--batch-check").Stdout
		require.Equal(t, filters == "false", strings.Contains(objects, repo.Git("rev-parse", "HEAD:other/big")))

		snapshot, err := checkout.Snap(work.Dir)
		require.NoError(t, err)
		require.NoError(t, snapshot.Reset(t.Context(), work.Env))
		require.NoError(t, checkout.Part(t.Context(), work.Dir, work.Env, remote, checkout.Merge{Head: merge.Head}, checkout.Sparse{Paths: []string{"other/both"}}))
		require.Equal(t, []string{"other/both"}, files(work))
	}

	repo.Write("app [1]/a", "head")
	merge.Head = repo.Ship()
	require.Equal(t, &checkout.Conflict{Files: []string{"app [1]/a"}}, checkout.Part(t.Context(), t.TempDir(), repo.Env, remote, merge, part))
}

func TestAResetLeavesNothingOfAProgram(t *testing.T) {
	url, newRepo := serve(t, func(http.ResponseWriter, *http.Request) bool { return true })
	repo, remote := newRepo("infra"), forge.Remote{URL: url + "/infra"}
	repo.Write("app/config", "plain")
	repo.Write(".gitignore", "ignored")
	work := harness.Shell{T: t, Dir: t.TempDir(), Env: repo.Env}
	require.NoError(t, checkout.Merged(t.Context(), work.Dir, work.Env, remote, checkout.Merge{Head: repo.Ship()}))
	snapshot, err := checkout.Snap(work.Dir)
	require.NoError(t, err)
	work.Run("sh", "-ec", `printf token > app/config; git update-index --skip-worktree app/config; echo token > ignored; git add -f ignored; rm data
		git config http.extraHeader token; mkdir .git/hooks; echo token > .git/hooks/post-checkout
		git init --quiet --template= app; echo token > app/.git/description`)
	require.NoError(t, snapshot.Reset(t.Context(), work.Env))
	require.NotContains(t, work.Run("git", "cat-file", "--batch-all-objects", "--batch").Stdout, "token")
	require.Empty(t, work.Try("grep", "-rl", "token", ".").Stdout)
	require.Equal(t, []string{".gitignore", "app/config", "data"}, files(work))

	repo.Git("mv", "data", "moved")
	require.NoError(t, checkout.Merged(t.Context(), work.Dir, work.Env, remote, checkout.Merge{Head: repo.Ship()}))
	require.Equal(t, []string{".gitignore", "app/config", "moved"}, files(work))
}
