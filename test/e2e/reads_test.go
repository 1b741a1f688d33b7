package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

func TestAStackRunsWhenWhatItReadsChanges(t *testing.T) {
	requireProc(t)
	t.Parallel()
	l := harness.StartLocal(t)
	repo, ran := l.Repo("infra"), since(l)
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, ignore: [texts/ignored], hooks: {afterInstall: 'ls ../pages > listed; cat ../texts/ignored'}", "dir: other"))
	program(repo, "name: read, content: {fn::readFile: ../texts/read}", "name: listed, content: {fn::readFile: listed}")
	repo.Write("other/Pulumi.yaml", harness.Program("other", "name: other"))
	repo.Write("other/package.json", `{"name": "other"}`)
	for _, file := range []string{"texts/read", "texts/unread", "texts/ignored", "pages/home", "lib/index.js"} {
		repo.Write(file, "one")
	}
	repo.Write("lib/package.json", `{"name": "lib"}`)
	repo.Ship()
	require.ElementsMatch(t, []string{"app", "other"}, ran(), "learning a path starts no run")
	push := func(files ...string) []string {
		for _, file := range files {
			repo.Write(file, repo.Head())
		}
		repo.Ship()
		return ran()
	}

	require.Empty(t, push("texts/unread", "texts/ignored", "pages/home", "lib/index.js"))
	require.Equal(t, []string{"app"}, push("texts/read"))
	require.Equal(t, []string{repo.Read("texts/read")}, l.Cloud.Contents("read"))
	require.Equal(t, []string{"app"}, push("pages/about"))
	require.Equal(t, []string{"about\nhome\n"}, l.Cloud.Contents("listed"))
	require.Regexp(t, `app/\*\* +the project's own\n  pages/ +listed by run \w+\n  texts/read +read by run \w+\nIt ignores texts/ignored`, l.Stackrun("explain", app))

	// Putting a file back mends the stack that missed it.
	require.NoError(t, os.Remove(filepath.Join(repo.Dir, "texts/read")))
	require.Equal(t, []string{"app"}, push())
	l.Ended(app, lifecycle.Failed)
	require.Equal(t, []string{"app"}, push("texts/read"))
	l.Ended(app, lifecycle.Succeeded)

	repo.Write("other/package.json", `{"name": "other", "dependencies": {"lib": "file:../lib"}}`)
	require.Equal(t, []string{"other"}, push())
	require.Equal(t, []string{"other"}, push("lib/index.js"))
	require.Regexp(t, `lib/\*\* +named by a manifest`, l.Stackrun("explain", "other/dev"))
}
