package e2e

import (
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

var fixture = flag.String("fixture", "", "the file that TestWriteFixture writes")

func stash(input string) string {
	return "name: app\nruntime: yaml\nconfig: {password: {type: string, secret: true}}\n" +
		"resources:\n  note: {type: pulumi:index:Stash, properties: {input: " + input + "}}\n" +
		"outputs:\n  note: ${note.input}\n  password: ${password}\n"
}

func stop(t *testing.T, l *harness.Local) {
	l.Process.Signal(syscall.SIGTERM)
	require.Zero(t, l.Process.Wait())
}

func TestWriteFixture(t *testing.T) {
	if *fixture == "" {
		t.Skip("only a new format needs a new fixture")
	}
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	l.SetSecret("password", "fixture-password")
	repo.Write("stackrun.yaml", "stacks:\n  - {dir: app, config: {password: {secret: password}}}\n  - {dir: app, stack: prod, tag: 'v*'}\n")
	repo.Write("app/Pulumi.yaml", stash("'${missing}'"))
	repo.Ship()
	l.Ended(app, lifecycle.Failed)
	repo.Write("app/Pulumi.yaml", stash("one"))
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	withoutBuildPaths(t, l)
	saveFixture(t, l)
}

// withoutBuildPaths clears the states of the folder that the language host was built in,
// which they hold in stack traces.
func withoutBuildPaths(t *testing.T, l *harness.Local) {
	replaceInBucket(t, l, "state", `project://[^"]*/(pkg/mod|go/src)/`, "project:///")
}

func replaceInBucket(t *testing.T, l *harness.Local, bucket, pattern, replacement string) {
	_, listing := harness.Request(t, http.MethodGet, l.S3()+"/"+bucket+"?list-type=2", nil)
	for _, key := range regexp.MustCompile(`<Key>(.*?)</Key>`).FindAllStringSubmatch(listing, -1) {
		address := l.S3() + "/" + bucket + "/" + key[1]
		_, content := harness.Request(t, http.MethodGet, address, nil)
		harness.Request(t, http.MethodPut, address, regexp.MustCompile(pattern).ReplaceAll([]byte(content), []byte(replacement)))
	}
}

func saveFixture(t *testing.T, l *harness.Local) {
	replaceInBucket(t, l, "artifacts", regexp.QuoteMeta(l.Data), "DIR")
	stop(t, l)
	// Compacting drops the free pages, with whatever they once held.
	for _, name := range []string{"table.db", "s3.db"} {
		file := filepath.Join(l.Data, name)
		old, err := bbolt.Open(file, 0o600, nil)
		require.NoError(t, err)
		compact, err := bbolt.Open(file+".new", 0o600, nil)
		require.NoError(t, err)
		for _, err := range []error{bbolt.Compact(compact, old, 0), old.Close(), compact.Close(), os.Rename(file+".new", file)} {
			require.NoError(t, err)
		}
	}
	l.Run("tar", "-czf", *fixture, "-C", l.Data, "table.db", "s3.db", "secrets", "git")
}

// openFixture starts an instance on a folder that a release wrote.
func openFixture(t *testing.T, name string, options ...string) *harness.Local {
	t.Parallel()
	l := harness.StartLocal(t, options...)
	stop(t, l)
	l.Data = t.TempDir()
	l.Run("tar", "-xzf", filepath.Join("testdata", name), "--no-same-owner", "-C", l.Data)
	l.Start()
	return l
}

func TestAFolderOfTheFirstFormatOpensWhole(t *testing.T) {
	l := openFixture(t, "format-1.tar.gz")
	run := l.Ended(app, lifecycle.Succeeded)
	runs := l.Runs()
	require.Len(t, runs, 2, "opening it runs nothing")
	require.Contains(t, runs[1].Error, `"missing" not found`)
	require.Equal(t, run.Commit, l.Stacks()[app].Commit)
	require.Contains(t, l.Stackrun("explain", "app/prod"), "no tag with a version number matches v*")
	require.Contains(t, l.Stackrun("logs", run.ID), "note created")
	require.Contains(t, l.Stackrun("show", run.ID), `+ input: "one"`)
	require.JSONEq(t, `{"note": "one", "password": "[secret]"}`, l.Stackrun("outputs", app))

	repo := l.Repo("infra")
	repo.Git("pull", "--quiet", "origin", "main")
	repo.Write("README.md", "unwatched")
	require.Equal(t, "fixture-password\n", pulumi(l, repo).Run("pulumi", "stack", "output", "password", "--show-secrets", "--stack", "dev").Stdout)
	repo.Ship()
	l.Wait()
	require.Len(t, l.Runs(), 2, "its fingerprints still hold")
	repo.Write("app/Pulumi.yaml", stash("two"))
	repo.Ship()
	require.Equal(t, change.Counts{Update: 1, Same: 1}, l.Ended(app, lifecycle.Succeeded).Changes)
}
