package e2e

import (
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// travel starts an instance again at another time, and lets it do what is due by then.
func travel(t *testing.T, l *harness.Local, to string) {
	t.Helper()
	stop(t, l)
	l.Start("--clock=" + to)
	l.Wait()
}

// stored returns the key and the hash of everything in the state bucket.
func stored(t *testing.T, l *harness.Local) []string {
	_, listing := harness.Request(t, http.MethodGet, l.S3()+"/state?list-type=2", nil)
	found := regexp.MustCompile(`<(Key|ETag)>.*?<`).FindAllString(listing, -1)
	require.NotEmpty(t, found)
	return found
}

func TestDriftIsFoundReportedOnceAndReverted(t *testing.T) {
	l, in := startNotified(t, "drifted, drift_cleared")
	travel(t, l, "2030-01-01T00:00:00Z")
	repo := l.Repo("infra")
	act := func(action string) {
		repo.Write("stackrun.yaml", l.Cloud.Settings(`dir: app, drift: {schedule: "0 6 * * *", action: `+action+`, ignore: [file1.content]}`))
		repo.Ship()
		l.Wait()
	}
	drift := func(name, content string) {
		require.NoError(t, os.WriteFile(l.Cloud.Paths(name)[0], []byte(content), 0o600))
	}
	program(repo, "name: a, content: one", "name: noisy")
	act("detect")
	before := stored(t, l)

	drift("a", "by hand")
	drift("noisy", "noise")
	travel(t, l, "2030-01-01T06:00:00Z")
	run := l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []any{lifecycle.Drift, 1}, []any{run.Operation, run.Changes.Update})
	require.Contains(t, l.Stackrun("show", run.ID), `content: "one" => "by hand"`)
	require.Equal(t, lifecycle.HealthDrifted, l.Stacks()[app].State)
	require.Equal(t, before, stored(t, l), "detecting writes nothing")

	act("revert")
	travel(t, l, "2030-01-05T07:00:00Z")
	revert := l.Ended(app, lifecycle.AwaitingApproval)
	require.Contains(t, revert.Waiting, "it would also put back what the stack's drift checks ignore: file1.content;")
	require.Equal(t, []string{"noise"}, l.Cloud.Contents("noisy"))
	l.Stackrun("approve", revert.ID)
	require.Equal(t, lifecycle.Revert, l.Ended(app, lifecycle.Succeeded).Purpose)
	require.Len(t, l.Runs(), 4, "four missed times make one check")
	require.Equal(t, []string{"one"}, l.Cloud.Contents("a"))
	require.Equal(t, lifecycle.HealthOK, l.Stacks()[app].State)
	require.Regexp(t, `^[^|]*found drift\\nfile0.content\\n[^|]*\|[^|]*leaves no drift[^|]*$`, strings.Join(in.read("/slack"), "|"))

	drift("a", "again")
	travel(t, l, "2030-01-06T06:00:00Z")
	require.Equal(t, lifecycle.Revert, l.Ended(app, lifecycle.Succeeded).Purpose, "it undoes nothing that is ignored")
	require.Equal(t, []string{"one"}, l.Cloud.Contents("a"))

	program(repo, "name: a, content: hotfix", "name: noisy")
	pulumi(l, repo).Run("pulumi", "up", "--yes", "--skip-preview", "--stack", "dev")
	repo.Git("checkout", "--", ".")
	repo.Git("clean", "--force")
	drift("a", "hotfix, and more")
	travel(t, l, "2030-01-07T06:00:00Z")
	require.Equal(t, lifecycle.Drift, l.Ended(app, lifecycle.Succeeded).Operation)
	require.Contains(t, l.Stackrun("explain", app), "not reverted: the state was written from outside")

	act("refresh")
	travel(t, l, "2030-01-08T06:00:00Z")
	require.Equal(t, lifecycle.Refresh, l.Ended(app, lifecycle.Succeeded).Operation)
	require.Equal(t, lifecycle.HealthOK, l.Stacks()[app].State)
	require.Equal(t, []string{"hotfix, and more"}, l.Cloud.Contents("a"))
}

func TestAScheduleAcrossBothChangesOfTheClocksAndATTL(t *testing.T) {
	l, repo := project(t, `ttl: 250d, schedules: [{schedule: "30 2 * * *", timezone: Europe/Berlin, operation: preview}]`, "name: a")
	travel(t, l, "2030-03-30T12:00:00Z")
	repo.Ship()
	l.Ended(app, lifecycle.Succeeded)
	for _, step := range []struct {
		now, next string
		runs      int
	}{
		// There is no 02:30 on 31 March, and there are two on 27 October.
		{"2030-03-31T00:50:00Z", "2030-03-31 01:30 UTC", 1},
		{"2030-03-31T01:30:00Z", "2030-04-01 00:30 UTC", 2},
		{"2030-10-27T00:30:00Z", "2030-10-28 01:30 UTC", 3},
		{"2030-10-27T01:30:00Z", "2030-10-28 01:30 UTC", 3},
	} {
		travel(t, l, step.now)
		require.Contains(t, l.Stackrun("explain", app), "Its next scheduled preview is at "+step.next)
		require.Len(t, l.Runs(), step.runs, step.now)
		l.Ended(app, lifecycle.Succeeded)
	}
	travel(t, l, "2030-12-06T00:00:00Z")
	require.Empty(t, l.Cloud.Contents("a"))
	require.Equal(t, lifecycle.HealthNew, l.Stacks()[app].State)
}

func TestWindowsPausesAndAnEmergency(t *testing.T) {
	l, in := startNotified(t, "failed")
	travel(t, l, "2030-01-05T12:00:00Z")
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings(`dir: app, approval: destructive, windows: [{schedule: "0 9 * * 1-5", duration: 8h, timezone: America/New_York}]`))
	program(repo, "name: a, content: one")
	repo.Ship()
	require.Contains(t, l.Ended(app, lifecycle.Queued).Waiting, "window opens at 2030-01-07 14:00 UTC")
	l.Stackrun("pause", app, "--reason", "a freeze")
	travel(t, l, "2030-01-07T14:00:00Z")
	require.Contains(t, l.Ended(app, lifecycle.Queued).Waiting, "admin paused the stack")
	require.Equal(t, lifecycle.HealthPaused, l.Stacks()[app].State)
	l.Stackrun("resume", app)
	l.Ended(app, lifecycle.Succeeded)

	travel(t, l, "2030-01-07T22:00:00Z")
	program(repo, "name: replaced")
	commit := repo.Ship()
	l.Ended(app, lifecycle.Queued)
	require.Equal(t, 2, l.Try("stackrun", "run", app, "up", "--emergency").Code)
	l.Stackrun("run", app, "up", "--emergency", "--reason", "the shop is down")
	run := l.Ended(app, lifecycle.AwaitingApproval)
	l.Stackrun("approve", run.ID)
	l.Ended(app, lifecycle.Succeeded)
	require.Contains(t, l.Stackrun("show", run.ID), "admin declared an emergency: the shop is down")
	require.Contains(t, strings.Join(in.read("/slack"), ""), "is an EMERGENCY, started by admin")
	require.Equal(t, lifecycle.StatusSuccess, l.Statuses("local/infra", commit)["stackrun/app/dev"].State)
}
