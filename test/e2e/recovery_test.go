package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/proc"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

const (
	thePulumi   = harness.ThePulumi
	theProvider = harness.TheProvider
	everything  = harness.Everything
)

var crash = harness.Crash

func urn(resource string) string { return "urn:pulumi:dev::app::testcloud:index:File::" + resource }

func id(l *harness.Local, path string) string { return strings.TrimPrefix(path, l.Cloud.Dir+"/") }

func TestAnInterruptedCreateWaitsForAPerson(t *testing.T) {
	t.Parallel()
	for who, message := range map[string]string{
		everything: "stopped without a result", thePulumi: "probably ran out of memory", theProvider: "a provider died",
	} {
		t.Run("killing "+who, func(t *testing.T) {
			l, repo := project(t, "", "name: a, content: one, waitFor: go", "name: b, waitFor: go")
			commit := repo.Ship()
			l.Cloud.Await("begin create a")
			l.Cloud.Await("begin create b")
			require.Contains(t, crash(t, l, who).Error, message)
			l.Cloud.Release("go")
			require.Contains(t, l.Ended(app, lifecycle.Queued).Waiting, "2 interrupted creates")
			require.Equal(t, lifecycle.HealthNeedsAttention, l.Stacks()[app].State)
			require.Equal(t, lifecycle.StatusFailure, l.Statuses("local/infra", commit)["stackrun/app/dev"].State)
			require.Zero(t, l.Locks())

			// The commands are taken from explain, and run as they stand.
			commands := regexp.MustCompile(`stackrun recover app/dev --.*`).FindAllString(l.Stackrun("explain", app), -1)
			require.Equal(t, "stackrun recover app/dev --import '"+urn("file0")+"=ID'", commands[0])
			require.NoError(t, os.Remove(l.Cloud.Paths("b")[0]))
			require.Contains(t, l.Run("sh", "-c", commands[3]).Stdout, "once you have decided on the remaining resources")
			if who == theProvider {
				require.Contains(t, l.Try("sh", "-c", commands[0]+" --wait").Stdout, `finds no new resource with the ID "ID"`)
				require.Equal(t, lifecycle.HealthNeedsAttention, l.Stacks()[app].State)
			}
			l.Run("sh", "-c", strings.Replace(commands[0], "=ID", "="+id(l, l.Cloud.Paths("a")[0]), 1))

			l.Wait()
			require.Equal(t, lifecycle.HealthOK, l.Stacks()[app].State, l.Stackrun("runs"))
			require.Equal(t, lifecycle.StatusSuccess, l.Statuses("local/infra", commit)["stackrun/app/dev"].State)
			require.Equal(t, []string{"one"}, l.Cloud.Contents("a"))
			require.Len(t, l.Cloud.Contents("b"), 1)
			require.Len(t, requireSettled(t, l, repo).Deployment.Resources, 4)
		})
	}
}

func TestAnInterruptedUpdateIsRetriedButNotForEver(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	// Every try is held in an update of its own, as the content names the run.
	program(repo, "name: a, waitFor: go, content: "+environ)
	requireProc(t)
	repo.Ship()
	for try := 1; try <= 3; try++ {
		harness.Eventually(t, "the update has begun", func() bool { return strings.Count(l.Cloud.Journal(), "begin update a") == try })
		crash(t, l, everything)
	}
	mend := l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, lifecycle.Mend, mend.Operation)
	require.Contains(t, l.Stackrun("logs", mend.ID), "Removed the lock of")
	require.Equal(t, lifecycle.HealthFailed, l.Stacks()[app].State)
	requireSettled(t, l, repo)
}

func TestAPersonsLockIsWaitedForAndNamed(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	host, err := os.Hostname()
	require.NoError(t, err)
	lock := l.S3() + "/state/.pulumi/locks/organization/app/dev/theirs.json"
	status, _ := harness.Request(t, http.MethodPut, lock,
		fmt.Appendf(nil, `{"pid": %d, "username": "someone", "hostname": %q, "timestamp": %q}`, os.Getpid(), host, time.Now().Format(time.RFC3339)))
	require.Equal(t, http.StatusOK, status)

	program(repo, "name: a, content: two")
	repo.Ship()
	harness.Eventually(t, "explain names the holder", func() bool { return strings.Contains(l.Stackrun("explain", app), "locked by someone@"+host) })
	require.Equal(t, 1, l.Locks())
	inRepo := l.Shell
	inRepo.Dir = repo.Dir
	inRepo.Run("stackrun", "unlock", app, "--yes")
	l.Wait()
	require.Equal(t, []string{"two"}, l.Cloud.Contents("a"))
}

func TestRestoreListsWhatItOrphans(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	require.Contains(t, l.Try("stackrun", "restore", app).String(), "a stack's first run saves none")
	program(repo, "name: a, content: two", "name: b")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)

	unconfirmed := l.Try("stackrun", "restore", app)
	require.Equal(t, 2, unconfirmed.Code)
	require.Regexp(t, `(?s)would orphan 1 resource.*! orphan file1.*`+id(l, l.Cloud.Paths("b")[0])+`.*add --yes`, unconfirmed.Stderr)
	require.JSONEq(t, `{"content": "two"}`, l.Stackrun("outputs", app))

	l.Stackrun("restore", app, "--yes")
	require.JSONEq(t, `{"content": "one"}`, l.Stackrun("outputs", app))
	require.Len(t, requireSettled(t, l, repo).Deployment.Resources, 3)
	require.Len(t, l.Cloud.Contents("b"), 1)
}

func TestLocalModeKilledLosesNothingAndStartsNoSecondWriter(t *testing.T) {
	l, repo := project(t, "", "name: a, content: one, waitFor: go")
	repo.Ship()
	l.Cloud.Await("begin create a")
	first := l.Runs()[0].ID
	program(repo, "name: a, content: two")
	head := repo.Ship()
	l.Process.Signal(os.Kill)
	l.Process.Wait()

	l.Start()
	harness.Eventually(t, "the push has been read", func() bool { return len(l.Runs()) == 2 })
	require.Equal(t, lifecycle.Running, l.Show(first).State)
	require.Equal(t, lifecycle.Queued, l.Runs()[0].State)
	l.Cloud.Release("go")
	require.Equal(t, head, l.Ended(app, lifecycle.Succeeded).Commit)
	require.Contains(t, l.Stackrun("logs", first), "file0 created")
	require.Equal(t, "begin create a\nend create a\nbegin update a\nend update a\n", l.Cloud.Journal())
}

func TestARunnerDeliversAfterTheControlPlaneReturns(t *testing.T) {
	// The state is in a folder here: on AWS it does not go away with the API.
	l, repo := project(t, "backend: 'file://"+t.TempDir()+"'", "name: a, content: one, waitFor: go")
	repo.Ship()
	l.Cloud.Await("begin create a")
	run := l.Runs()[0].ID
	l.Process.Signal(os.Kill)
	l.Process.Wait()
	l.Cloud.Release("go")
	harness.Eventually(t, "only the runner is left", func() bool {
		running, _ := proc.Marked(protocol.Mark(lifecycle.AttemptID(run, 1)))
		checkouts, _ := os.ReadDir(filepath.Join(l.Data, "work"))
		return len(running) == 1 && len(checkouts) == 0
	})
	l.Start()
	require.Equal(t, run, l.Ended(app, lifecycle.Succeeded).ID)
	require.Contains(t, l.Stackrun("logs", run), "file0 created")
	require.JSONEq(t, `{"content": "one"}`, l.Stackrun("outputs", app))
}

func TestForgettingWorksWhenTheStateIsGone(t *testing.T) {
	l, repo := project(t, "", "name: a, waitFor: go")
	repo.Ship()
	l.Cloud.Await("begin create a")
	crash(t, l, everything)
	l.Cloud.Release("go")
	l.Ended(app, lifecycle.Queued)
	require.NoError(t, os.Remove(l.Cloud.Paths("a")[0]))
	pulumi(l, repo).Run("pulumi", "stack", "rm", "--yes", "--force", "dev")
	l.Stackrun("recover", app, "--forget", urn("file0"))
	l.Wait()
	require.Equal(t, lifecycle.HealthOK, l.Stacks()[app].State)
}
