package lifecycle

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// bench is a stack with a clock.
type bench struct {
	*State
	t *testing.T
}

func newBench(t *testing.T) bench {
	n := 0
	next := func() string { n++; return fmt.Sprintf("%04d", n) }
	return bench{&State{Stack: Stack{Name: "app/dev"}, Env: Env{Now: time.Unix(1e9, 0), NewRunID: next, NewCode: next}}, t}
}

func revision(commit, files string) *Revision {
	return &Revision{
		Head: selection.Head{Commit: commit}, Fingerprint: selection.Fingerprint{Files: files},
		Target: selection.Target{Settings: config.Stack{Timeout: time.Hour}},
	}
}

func (b bench) observe(r *Revision) {
	b.Observe(Observation{Number: b.Stack.Observation + 1, Revision: r})
}

// push observes a commit, and returns the newest run.
func (b bench) push(commit, files string) *Run {
	b.observe(revision(commit, files))
	return b.Runs[len(b.Runs)-1]
}

func (b bench) pass(d time.Duration) {
	b.Env.Now = b.Env.Now.Add(d)
	b.Advance()
}

// claim takes a starting run as far as running, and returns its attempt's ID.
func (b bench) claim(r *Run) string {
	b.t.Helper()
	require.Equal(b.t, Starting, r.State)
	a := r.Current()
	b.TaskLaunched(a.ID, "task")
	_, err := b.Claim(a.ID, a.Code, "token", "task")
	require.NoError(b.t, err)
	return a.ID
}

func (b bench) write(r *Run) string {
	b.t.Helper()
	id := b.claim(r)
	_, err := b.Heartbeat(id, "token", Progress{Writing: true})
	require.NoError(b.t, err)
	return id
}

func (b bench) finish(attempt string, verdict Verdict) {
	b.t.Helper()
	require.NoError(b.t, b.Finish(attempt, "token", Result{Verdict: verdict, Message: "because"}))
}

func (b bench) status(commit string) Status {
	for _, n := range b.Statuses {
		if n.Commit == commit {
			return n.Status
		}
	}
	return ""
}

func (b bench) start(operation Operation) *Run {
	b.t.Helper()
	r, err := b.Start(operation, RunRequest{By: "someone"})
	require.NoError(b.t, err)
	return r
}

func TestAnOlderObservationIsIgnored(t *testing.T) {
	b := newBench(t)
	b.Observe(Observation{Number: 2, Revision: revision("new", "new")})
	b.Observe(Observation{Number: 1, Revision: revision("old", "old")})
	b.Observe(Observation{Number: 2, Revision: revision("old", "old")})
	require.Len(t, b.Runs, 1)
	require.Equal(t, "new", b.Stack.Desired.Commit)
}

func TestARevertRunsUnlessItIsCleanlyDeployed(t *testing.T) {
	for name, c := range map[string]struct {
		detour func(bench, *Run)
		runs   bool
	}{
		"the detour is applying":           {func(b bench, r *Run) { b.write(r) }, true},
		"it failed after it began writing": {func(b bench, r *Run) { b.finish(b.write(r), VerdictFailed) }, true},
		"it crashed while writing":         {func(b bench, r *Run) { b.TaskStopped(b.write(r), "task", "killed") }, true},
		"it failed before writing":         {func(b bench, r *Run) { b.finish(b.claim(r), VerdictFailed) }, false},
		"it is still waiting for a task":   {func(b bench, r *Run) { b.LaunchRefused(r.Current().ID, "full", true) }, false},
	} {
		b := newBench(t)
		b.finish(b.write(b.push("a", "A")), VerdictSucceeded)
		c.detour(b, b.push("b", "B"))
		require.Equal(t, c.runs, b.push("revert", "A").Revision.Commit == "revert", name)
		if !c.runs {
			require.Equal(t, HealthOK, b.Stack.Health(), name)
			require.Equal(t, StatusSuccess, b.status("revert"), name)
		}
	}
}

func TestARevertToWhatIsApplyingNeedsNoRun(t *testing.T) {
	b := newBench(t)
	attempt := b.write(b.push("a", "A"))
	require.Equal(t, Queued, b.push("b", "B").State)
	require.Equal(t, Superseded, b.push("revert", "A").State)
	require.Equal(t, StatusRunning, b.status("revert"))
	b.finish(attempt, VerdictSucceeded)
	require.Equal(t, StatusSuccess, b.status("revert"))
	require.Empty(t, b.Stack.Open)
	require.Zero(t, b.Due())
}

func TestAQueuedRunMovesToTheNewestEqualCommit(t *testing.T) {
	b := newBench(t)
	attempt := b.write(b.push("a", "A"))
	queued := b.push("b", "B")
	for i := range 3 * maxCommits {
		b.push(fmt.Sprint("amended", i), "B")
	}
	require.Equal(t, fmt.Sprint("amended", 3*maxCommits-1), queued.Revision.Commit)
	b.finish(attempt, VerdictSucceeded)
	b.finish(b.write(queued), VerdictSucceeded)
	for _, n := range b.Statuses {
		require.Contains(t, []Status{StatusSuccess, StatusSkipped}, n.Status, "no commit stays pending")
	}
}

func TestAClaimIsRepeatableOnlyByItsMaker(t *testing.T) {
	b := newBench(t)
	a := *b.push("a", "A").Current()
	b.TaskLaunched(a.ID, "first")
	claim := func(code, token string) error { _, err := b.Claim(a.ID, code, token, "second"); return err }
	require.Error(t, claim("wrong", "token"))
	require.NoError(t, claim(a.Code, "token"))
	require.NoError(t, claim(a.Code, "token"))
	require.Error(t, claim(a.Code, "other"))
	require.Error(t, b.Finish(a.ID, "other", Result{}))

	b.TaskStopped(a.ID, "first", "its claim was refused")
	require.Equal(t, Running, b.Runs[0].State, "the loser of a doubled launch frees nothing")
	b.finish(a.ID, VerdictSucceeded)
	b.TaskStopped(a.ID, "second", "exit 0")
	require.Equal(t, Succeeded, b.Runs[0].State)
	require.Error(t, claim("", "token"))
}

func TestLaunchFailuresRetryAndCapacityWaits(t *testing.T) {
	b := newBench(t)
	r := b.push("a", "A")
	retry := func() {
		require.Equal(t, Queued, r.State)
		require.Empty(t, b.Stack.Slot)
		b.pass(b.Due().Sub(b.Env.Now))
	}
	require.Empty(t, b.Stuck())
	for range 100 {
		b.LaunchRefused(r.Current().ID, "no capacity", true)
		retry()
	}
	require.Len(t, b.Stuck(), 1)
	for range maxLaunchFailures - 1 {
		b.TaskStopped(r.Current().ID, "task", "CannotPullContainerError")
		retry()
	}
	b.TaskStopped(r.Current().ID, "task", "CannotPullContainerError")
	require.Equal(t, Failed, r.State)
	require.Equal(t, "no task could start in 5 tries: CannotPullContainerError", r.Error)
}

func TestAnUnclaimedAttemptExpiresWithItsCode(t *testing.T) {
	b := newBench(t)
	r := b.push("a", "A")
	a := *r.Current()
	b.LaunchUncertain(a.ID, "timeout")
	require.Empty(t, b.Actions())
	b.pass(time.Minute)
	require.Equal(t, a.ID, b.Actions()[0].Attempt.ID, "the same attempt is launched again")
	b.pass(claimWindow)
	_, err := b.Claim(a.ID, a.Code, "token", "task")
	require.Error(t, err)
	require.Equal(t, Queued, r.State)
}

func TestASilentTaskKeepsTheSlotUntilItIsProvenStopped(t *testing.T) {
	b := newBench(t)
	r := b.push("a", "A")
	attempt := b.write(r)
	next := b.push("b", "B")
	b.pass(10 * time.Minute)
	require.Equal(t, ActionDescribe, b.Actions()[0].Kind, "the control plane may be the one that was away")
	b.TaskAlive(attempt, "")
	require.Equal(t, []*Run{r}, b.Stuck())
	b.pass(silenceGrace)
	require.Equal(t, ActionDescribe, b.Actions()[0].Kind, "an outage of the API must not stop a write")
	r.Cancel = &Request{"ann", b.Env.Now}
	stop := b.Actions()[0]
	require.Equal(t, ActionStop, stop.Kind)
	b.TaskAlive(attempt, stop.Reason)
	require.Empty(t, b.Actions())
	require.True(t, b.Due().After(b.Env.Now))
	require.Equal(t, Queued, next.State)

	b.TaskStopped(attempt, "task", "exit 137")
	require.Equal(t, Crashed, r.State)
	require.Contains(t, r.Error, "sent no heartbeat")
	require.Equal(t, next.ID, b.Stack.Slot)
}

func TestASilentTaskThatHasWrittenNothingIsStopped(t *testing.T) {
	b := newBench(t)
	attempt := b.claim(b.push("a", "A"))
	b.pass(silenceLimit)
	b.TaskAlive(attempt, "")
	b.pass(silenceGrace)
	require.Equal(t, ActionStop, b.Actions()[0].Kind)
}

func TestAMissingTaskIsGoneOnlyOnceItIsOld(t *testing.T) {
	b := newBench(t)
	r := b.push("a", "A")
	attempt := b.write(r)
	b.TaskMissing(attempt, "task")
	require.Equal(t, Running, r.State)
	b.pass(missingLimit)
	b.TaskMissing(attempt, "task")
	require.Equal(t, Crashed, r.State)
}

func TestCancel(t *testing.T) {
	b := newBench(t)
	r := b.push("a", "A")
	a := *r.Current()
	require.NoError(t, b.Cancel(r.ID, "someone"))
	require.Equal(t, Cancelled, r.State)
	_, err := b.Claim(a.ID, a.Code, "token", "task")
	require.Error(t, err)
	require.Error(t, b.Cancel(r.ID, "someone"))
	require.Same(t, r, b.push("readme", "A"), "a cancelled run waits for a change or a person")
	require.Equal(t, StatusCancelled, b.status("readme"))

	r = b.start(Up)
	attempt := b.claim(r)
	require.NoError(t, b.Cancel(r.ID, "someone"))
	cancel, err := b.Heartbeat(attempt, "token", Progress{Writing: true})
	require.NoError(t, err)
	require.True(t, cancel)
	require.False(t, b.Stack.Dirty, "a runner that hears of the cancel does not write")
	require.Equal(t, r.ID, b.Stack.Slot)
	b.finish(attempt, VerdictCancelled)
	require.Equal(t, Cancelled, r.State)
}

func TestAPreviewTakesNoSlotAndIsRedoneAfterAWrite(t *testing.T) {
	b := newBench(t)
	b.finish(b.write(b.push("a", "A")), VerdictSucceeded)
	preview := b.start(Preview)
	attempt := b.claim(preview)
	b.finish(b.write(b.push("b", "B")), VerdictSucceeded)
	b.finish(attempt, VerdictSucceeded)
	b.finish(b.claim(preview), VerdictFailed)
	require.Equal(t, Failed, preview.State)
	require.Equal(t, HealthOK, b.Stack.Health())
}

func TestAwaitingApprovalHoldsNoSlotAndCanBeSuperseded(t *testing.T) {
	b := newBench(t)
	r := b.push("a", "A")
	b.finish(b.claim(r), VerdictPlanned)
	require.Equal(t, AwaitingApproval, r.State)
	require.Empty(t, b.Stack.Slot)
	require.Equal(t, b.Env.Now.Add(config.DefaultExpiry), b.Due())
	next := b.push("b", "B")
	require.Error(t, b.Approve(r.ID, Approver{Name: "someone"}))
	b.finish(b.claim(next), VerdictPlanned)
	require.NoError(t, b.Reject(next.ID, Approver{Name: "someone"}))
	require.Equal(t, HealthFailed, b.Stack.Health())
}

func TestDeletingATagRollsNothingBack(t *testing.T) {
	b := newBench(t)
	highest := func(tag string) string {
		r := revision(tag, tag)
		r.At.Tag, r.Target.Settings.Source.Tag = tag, "v*"
		b.observe(r)
		return b.Stack.Desired.At.Tag
	}
	require.Equal(t, "v99.0.0", highest("v99.0.0"))
	require.Equal(t, "v99.0.0", highest("v1.0.0"))
	require.Equal(t, "v99.0.0", highest("v1.0.0"))
	require.Equal(t, "v1.0.1", highest("v1.0.1"), "a mistaken tag does not block releases for ever")
}

func TestARunStaysSmall(t *testing.T) {
	b := newBench(t)
	r := b.push("a", "A")
	long := strings.Repeat("<", 10_000)
	for range 500 {
		b.LaunchRefused(r.Current().ID, long, true)
		b.pass(maxBackoff)
	}
	attempt := b.claim(r)
	for i := range 500 {
		_, err := b.Heartbeat(attempt, "token", Progress{Step: fmt.Sprint(i, long)})
		require.NoError(t, err)
	}
	require.NoError(t, b.Finish(attempt, "token", Result{Verdict: VerdictFailed, Message: long}))
	encoded, err := json.Marshal(r)
	require.NoError(t, err)
	require.Less(t, len(encoded), 300_000, "with 64 KiB of settings it has to fit in 400 KB")
}

func TestEachWayToDieHasItsMessage(t *testing.T) {
	for _, c := range []struct {
		terminated   bool
		reason, want string
	}{
		{false, "OutOfMemoryError: Container killed due to memory usage", "ran out of memory; raise memory in the profile"},
		{true, "exit code 137", "did not finish in the 120 s that it had"},
		{false, "exit code 2", "stopped without a result: exit code 2"},
	} {
		b := newBench(t)
		r := b.push("a", "A")
		attempt := b.write(r)
		_, err := b.Heartbeat(attempt, "token", Progress{Terminated: c.terminated})
		require.NoError(t, err)
		b.TaskStopped(attempt, "task", c.reason)
		require.Contains(t, r.Error, c.want)
		require.Equal(t, StatusPending, b.status("a"), "the commit shows the retry")
	}
}

func TestOnlyADeadWritersOwnLockIsItsToRemove(t *testing.T) {
	b := newBench(t)
	attempt, start := b.write(b.push("a", "A")), b.Env.Now
	_, err := b.Heartbeat(attempt, "token", Progress{Writer: &Writer{Host: "host", PID: 7, Started: start}})
	require.NoError(t, err)
	b.pass(time.Minute)
	b.TaskStopped(attempt, "task", "killed")
	dead := b.Stack.Writers[0]
	require.True(t, dead.Took("host", 7, start.Add(time.Second)))
	require.False(t, dead.Took("laptop", 7, start.Add(time.Second)))
	require.False(t, dead.Took("host", 8, start.Add(time.Second)))
	require.False(t, dead.Took("host", 7, start.Add(-time.Minute)))
	require.False(t, dead.Took("host", 7, start.Add(time.Hour)), "a later process with the same ID")
}

func TestAStackStaysSmall(t *testing.T) {
	b := newBench(t)
	creates := make([]Create, MaxCreates)
	for i := range creates {
		creates[i].URN = strings.Repeat("x", 5000)
	}
	attempt := b.write(b.push("a", "A"))
	for pid := range 1000 {
		_, err := b.Heartbeat(attempt, "token", Progress{Writer: &Writer{Host: strings.Repeat("h", 255), PID: pid}, Creating: &creates})
		require.NoError(t, err)
	}
	b.Stack.Interrupted = fitting(creates)
	encoded, err := json.Marshal(b.Stack)
	require.NoError(t, err)
	require.Less(t, len(encoded), 200_000, "with two copies of 64 KiB of settings it has to fit in 400 KB")
}

func TestALockedFirstRunIsStillAFirstRun(t *testing.T) {
	b := newBench(t)
	attempt := b.write(b.push("a", "A"))
	require.NotEmpty(t, b.Stack.Managed)
	b.finish(attempt, VerdictLocked)
	require.Empty(t, b.Stack.Managed)
}

func TestAnOlderSuccessDoesNotHideACancelledPush(t *testing.T) {
	b := newBench(t)
	attempt := b.write(b.push("a", "A"))
	require.NoError(t, b.Cancel(b.push("b", "B").ID, "someone"))
	b.finish(attempt, VerdictSucceeded)
	require.Equal(t, HealthFailed, b.Stack.Health())
	b.push("readme", "B")
	require.Equal(t, StatusCancelled, b.status("readme"))
}

func TestACrashIsClearedUpEvenIfItsRetryNeverRuns(t *testing.T) {
	b := newBench(t)
	b.TaskStopped(b.write(b.push("a", "A")), "task", "killed")
	require.NoError(t, b.Cancel(b.Stack.Slot, "someone"))
	mend := b.Run(b.Stack.Slot)
	require.Equal(t, Mend, mend.Operation)
	require.NoError(t, b.Cancel(mend.ID, "someone"))
	require.Empty(t, b.Stack.Open)
}

func TestCreateSetDuringARunThatThenFails(t *testing.T) {
	b := newBench(t)
	attempt := b.claim(b.push("a", "A"))
	allowed := revision("b", "A")
	allowed.Target.Settings.Create = new(true)
	b.observe(allowed)
	b.finish(attempt, VerdictFailed)
	require.Equal(t, "create changed", b.Run(b.Stack.Slot).Reason)
	b.finish(b.claim(b.Run(b.Stack.Slot)), VerdictFailed)
	require.Empty(t, b.Stack.Open)
}
