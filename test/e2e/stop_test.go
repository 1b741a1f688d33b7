package e2e

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// second is a resource that Pulumi can begin only once the first is done.
const second = `name: b, content: "${file0.id}"`

func awaitLog(t *testing.T, l *harness.Local, run, text string) {
	t.Helper()
	harness.Eventually(t, "the log says "+text, func() bool { return strings.Contains(l.Stackrun("logs", run), text) })
}

// The create takes twice as long as the Automation API would wait before it kills Pulumi.
func TestCancelLetsTheCreateInFlightFinish(t *testing.T) {
	l, repo := project(t, "", "name: a, seconds: 20", second)
	repo.Ship()
	l.Cloud.Await("begin create a")
	require.Equal(t, 1, l.Locks())
	id := l.Runs()[0].ID
	awaitLog(t, l, id, "file0 creating")
	require.Contains(t, l.Stackrun("cancel", id), "will stop once the resource operations in progress have finished")
	l.Stackrun("cancel", id)

	run := l.Ended(app, lifecycle.Cancelled)
	require.Equal(t, 2, run.Changes.Create, "the stack and the first file")
	require.Equal(t, "begin create a\nend create a\n", l.Cloud.Journal())
	requireSettled(t, l, repo)
	require.Equal(t, 1, l.Try("stackrun", "cancel", id).Code)

	l.Stackrun("run", app, "up", "--wait")
	require.Len(t, l.Cloud.Contents("a"), 1)
	require.Len(t, l.Cloud.Contents("b"), 1)
}

func TestTimeoutLetsTheCreateInFlightFinish(t *testing.T) {
	l, repo := project(t, "", "name: a, waitFor: go", second)
	// The time has to run out during the create, however slow this machine is.
	for _, timeout := range []string{"10s", "30s", "90s"} {
		repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, env: {TRY: "+timeout+"}, timeout: "+timeout))
		repo.Ship()
		harness.Eventually(t, "there is a run", func() bool { runs := l.Runs(); return len(runs) > 0 && runs[0].Commit == repo.Head() })
		id := l.Runs()[0].ID
		awaitLog(t, l, id, "the run timed out")
		harness.Eventually(t, "the create has begun or never will", func() bool { return l.Cloud.Journal() != "" || l.Show(id).State.Final() })
		if l.Cloud.Journal() != "" {
			break
		}
	}
	require.Equal(t, lifecycle.Running, l.Runs()[0].State)
	l.Cloud.Release("go")
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, "timed out after")
	require.Equal(t, "begin create a\nend create a\n", l.Cloud.Journal())
	requireSettled(t, l, repo)
}

func TestRestartKeepsEverythingAndGoesOn(t *testing.T) {
	l, repo := project(t, "", "name: a, waitFor: go", second)
	repo.Ship()
	l.Cloud.Await("begin create a")
	before, id := l.Info, l.Runs()[0].ID
	info, err := os.Stat(l.Data + "/local.json")
	require.NoError(t, err)
	require.EqualValues(t, 0o600, info.Mode().Perm())
	twin := l.Try("stackrun", "local", "--dir", l.Data)
	require.Equal(t, 2, twin.Code)
	require.Contains(t, twin.Stderr, "another `stackrun local` is using")

	l.Process.Signal(syscall.SIGTERM)
	awaitLog(t, l, id, "^C received")
	l.Cloud.Release("go")
	require.Zero(t, l.Process.Wait())
	require.Empty(t, l.Cloud.Contents("b"))

	l.Start()
	require.Equal(t, before, l.Info)
	require.Equal(t, id, l.Ended(app, lifecycle.Succeeded).ID)
	require.Len(t, l.Cloud.Contents("a"), 1)
	require.Len(t, l.Cloud.Contents("b"), 1)
	require.Equal(t, change.Counts{Create: 3, Root: change.Create}, l.Show(id).Changes, "the changes are those of both attempts")
	require.Regexp(t, `(?s)Changes: 2 create; 0 unchanged.*\+ create file0.*\+ create file1`, l.Stackrun("show", id))
	requireSettled(t, l, repo)
	require.Equal(t, 2, strings.Count(l.Stackrun("logs", id), "stackrun: pulumi up"), "the log holds both attempts")
}

func TestEveryDoorNeedsItsKey(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	for path, want := range map[string]int{
		"/api/v1/stacks": http.StatusUnauthorized,
		"/git/local/x.git/info/refs?service=git-receive-pack": http.StatusUnauthorized,
		"/s3/state?list-type=2":                               http.StatusForbidden,
		"/api/v1/openapi.json":                                http.StatusOK,
	} {
		status, _ := harness.Request(t, http.MethodGet, l.Info.URL+path, nil)
		require.Equal(t, want, status, path)
	}
	wrong := l.Shell
	wrong.Env = append(wrong.Env, "STACKRUN_TOKEN=wrong")
	require.Equal(t, 2, wrong.Try("stackrun", "stacks").Code)
	require.Contains(t, l.Try("stackrun", "local", "--dir", t.TempDir(), "--listen", "0.0.0.0:0").Stderr, "give it a loopback address")

	repo := l.Repo("infra")
	repo.Commit()
	require.Contains(t, repo.Push("HEAD:refs/heads/experiment"), "nothing runs until the default branch exists")
	require.Contains(t, repo.Push("HEAD:refs/heads/master"), "stackrun.yaml: not found at the root of the default branch")
}
