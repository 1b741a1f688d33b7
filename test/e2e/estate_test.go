package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

func TestAStackWhoseStateIsElsewhereIsNotCreatedAgain(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one")
	elsewhere := "file://" + t.TempDir()
	stock := pulumi(l, repo)
	stock.Env = append(stock.Env, "PULUMI_BACKEND_URL="+elsewhere)
	stock.Run("pulumi", "stack", "init", "dev")
	stock.Run("pulumi", "up", "--yes", "--skip-preview")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error,
		"stack dev has no state in s3://state, but the encryptionsalt in app/Pulumi.dev.yaml says that it exists somewhere")

	// Pulumi.yaml's backend comes before the installation's. The plan is empty, so nobody is asked.
	repo.Write("app/Pulumi.yaml", harness.Program("app", "name: a, content: one")+"backend: {url: '"+elsewhere+"'}\n")
	repo.Ship()
	require.Equal(t, change.Counts{Same: 2}, l.Ended(app, lifecycle.Succeeded).Changes)
	require.Len(t, l.Cloud.Contents("a"), 1)

	// The setting comes before both.
	empty := "dir: app, backend: 'file://" + t.TempDir() + "'"
	repo.Write("stackrun.yaml", l.Cloud.Settings(empty))
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "though it has been deployed")
	require.Len(t, l.Cloud.Contents("a"), 1)

	repo.Write("stackrun.yaml", l.Cloud.Settings(empty+", create: true"))
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	require.Len(t, l.Cloud.Contents("a"), 2)
}

func TestTheFirstRunOnAnExistingStackNeedsApproval(t *testing.T) {
	l, repo := project(t, "", "name: a, content: theirs")
	stock := pulumi(l, repo)
	stock.Run("pulumi", "stack", "init", "dev")
	stock.Run("pulumi", "up", "--yes", "--skip-preview")
	program(repo, "name: a, content: ours")
	repo.Ship()
	run := l.Ended(app, lifecycle.AwaitingApproval)
	require.Contains(t, l.Stackrun("show", run.ID), `content: "theirs" => "ours"`)
	require.Equal(t, []string{"theirs"}, l.Cloud.Contents("a"))

	program(repo, "name: a, content: hotfix")
	stock.Run("pulumi", "up", "--yes", "--skip-preview")
	l.Stackrun("approve", run.ID)
	require.Contains(t, l.Ended(app, lifecycle.AwaitingApproval).Waiting, "has changed since the approval")
	require.Equal(t, []string{"hotfix"}, l.Cloud.Contents("a"))

	l.Stackrun("approve", run.ID)
	require.Equal(t, run.ID, l.Ended(app, lifecycle.Succeeded).ID)
	require.Equal(t, []string{"ours"}, l.Cloud.Contents("a"))
}

func TestOperationsByHand(t *testing.T) {
	l, repo := project(t, "create: false", "name: a, content: one")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "create is false")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app"))
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	drift := func(content string) {
		require.NoError(t, os.WriteFile(l.Cloud.Paths("a")[0], []byte(content), 0o600))
	}
	run := func(operation string) change.Counts {
		t.Helper()
		l.Stackrun("run", app, operation, "--wait", "--yes")
		return l.Ended(app, lifecycle.Succeeded).Changes
	}

	drift("drifted")
	require.Equal(t, change.Counts{Update: 1, Same: 1}, run("refresh"))
	require.Equal(t, change.Counts{Update: 1, Same: 1}, run("preview"))
	require.Equal(t, []string{"drifted"}, l.Cloud.Contents("a"))

	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, refresh: true"))
	repo.Ship()
	require.Equal(t, lifecycle.Preview, l.Ended(app, lifecycle.Succeeded).Operation, "refresh is not part of the fingerprint")
	require.NoError(t, os.Remove(l.Cloud.Paths("a")[0]))
	require.Equal(t, change.Counts{Create: 1, Same: 1}, run("up"), "only a refresh first can know that the file is gone")

	require.Equal(t, 2, l.Try("stackrun", "run", app, "destroy").Code)
	require.Equal(t, change.Counts{Delete: 2, Root: change.Delete}, run("destroy"))
	require.Empty(t, l.Cloud.Contents("a"))
	require.Equal(t, lifecycle.HealthNew, l.Stacks()[app].State)
	require.JSONEq(t, "{}", l.Stackrun("outputs", app))
	require.Contains(t, l.Try("stackrun", "outputs", "app/deb").Stderr, `did you mean "app/dev"?`)
}

func TestPreviewOfAStackWithoutStateCreatesNothing(t *testing.T) {
	l, repo := project(t, "env: {KEY: {secret: key}}", "name: a")
	repo.Ship()
	l.Ended(app, lifecycle.Failed)
	l.SetSecret("key", "some-value")
	l.Stackrun("run", app, "preview", "--wait")
	require.Equal(t, change.Counts{Create: 2, Root: change.Create}, l.Ended(app, lifecycle.Succeeded).Changes)
	_, listing := harness.Request(t, http.MethodGet, l.S3()+"/state?list-type=2", nil)
	require.Contains(t, listing, "<ListBucketResult")
	require.NotContains(t, listing, "<Key>", "not even Pulumi's meta.yaml, which the preview role may not write")
	require.Empty(t, l.Cloud.Journal())
}

func TestDemo(t *testing.T) {
	t.Parallel()
	harness.Tool(t, "pulumi")
	output := harness.Shell{T: t, Env: harness.Env(t.TempDir())}.Run(filepath.Join(harness.Root(), "examples", "demo")).Stdout
	require.Contains(t, output, `~ input: "Hello, world" => "Good morning, world"`)
	require.Contains(t, output, "did not run it")
}
