package lifecycle

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
)

// pushWith is [bench.push] with other settings.
func (b bench) pushWith(commit string, amend func(*config.Stack)) *Run {
	r := revision(commit, commit)
	amend(&r.Target.Settings)
	b.observe(r)
	return b.Runs[len(b.Runs)-1]
}

func (b bench) newest() *Run { return b.Runs[len(b.Runs)-1] }

func TestEachListOfApproversHasToBeSatisfied(t *testing.T) {
	b := newBench(t)
	b.Env.Installation = &config.Installation{Profiles: map[string]config.Profile{"": {Approval: config.Approval{Approvers: config.Approvers{Users: []string{"ops"}}}}}}
	b.Env.Installation.People = map[string]config.Person{"dev": {}, "lead": {}, "ops": {}}
	r := b.pushWith("a", func(s *config.Stack) {
		s.Approval.Approvers = config.Approvers{Users: []string{"dev", "lead"}, NotAuthor: true}
	})
	b.finish(b.claim(r), VerdictPlanned)
	b.Found(b.Inquiries()[0], Findings{Authors: &Authors{Names: []string{"dev"}}})
	require.ErrorContains(t, b.Approve(r.ID, Approver{Name: "guest"}), "guest is not among the approvers")
	require.ErrorContains(t, b.Reject(r.ID, Approver{Name: "guest"}), "guest is not among the approvers")
	require.ErrorContains(t, b.Approve(r.ID, Approver{Name: "Dev"}), "its authors may not approve")
	require.NoError(t, b.Approve(r.ID, Approver{Name: "lead"}))
	require.Contains(t, r.Wait.Reason, "1 more approval from ops")
	require.NoError(t, b.Approve(r.ID, Approver{Name: "arn:aws:sts::1:assumed-role/admin/ops"}))
	require.Equal(t, Starting, r.State)
}

func TestAnOldPlanIsNeverApplied(t *testing.T) {
	b := newBench(t)
	r := b.push("a", "A")
	b.finish(b.claim(r), VerdictPlanned)
	b.Pause("someone", "")
	require.NoError(t, b.Approve(r.ID, Approver{Name: "someone"}))
	b.pass(config.DefaultExpiry)
	require.Nil(t, r.Approval)

	require.NoError(t, b.Resume("someone"))
	b.finish(b.claim(r), VerdictPlanned)
	b.Env.Now = b.Due()
	require.Error(t, b.Approve(r.ID, Approver{Name: "someone"}), "even before the tick has come")
	require.Contains(t, r.Error, "its plan expired")
}

func TestARejectedRollbackLeavesNoPin(t *testing.T) {
	b, first := deployedTwice(t)
	r, err := b.Rollback(first, RunRequest{By: "someone"})
	require.NoError(t, err)
	b.finish(b.claim(r), VerdictPlanned)
	require.Equal(t, r, b.push("c", "C"))
	require.NoError(t, b.Reject(r.ID, Approver{Name: "someone"}))
	require.Equal(t, []any{HealthOK, "c", Starting}, []any{b.Stack.Health(), b.newest().Revision.Commit, b.newest().State})
}

func TestADoubledTickOrEventRunsOnce(t *testing.T) {
	b := newBench(t)
	b.finish(b.write(b.pushWith("a", func(s *config.Stack) {
		s.Schedules = []config.Schedule{{Cron: config.Cron{Expression: "@hourly"}, Operation: "refresh"}}
	})), VerdictSucceeded)
	b.Env.Now = b.Due().Add(5 * time.Hour)
	b.Advance()
	b.finish(b.write(b.newest()), VerdictSucceeded)
	b.Advance()
	require.Len(t, b.Runs, 2)

	r, err := b.Trigger(Drift, "event")
	require.NoError(t, err)
	_, err = b.Trigger(Drift, "")
	require.ErrorContains(t, err, "is already open")
	b.finish(b.claim(r), VerdictSucceeded)
	_, err = b.Trigger(Drift, "event")
	require.ErrorContains(t, err, "has been served")
}

func TestARevertIsHeldBackAndAskedAboutOnce(t *testing.T) {
	b := newBench(t)
	reverting := func(s *config.Stack) {
		s.Drift = &config.Drift{Cron: config.Cron{Expression: "@daily"}, Action: config.DriftRevert}
	}
	deploy := func(commit string, verdict Verdict) {
		require.NoError(t, b.Finish(b.write(b.pushWith(commit, reverting)), "token", Result{Verdict: verdict, After: commit}))
		if follows := b.newest(); follows.Operation == Drift {
			b.finish(b.claim(follows), VerdictFailed)
		}
	}
	check := func(key string) *Run {
		b.pass(24 * time.Hour)
		require.NoError(t, b.Finish(b.claim(b.newest()), "token", Result{Verdict: VerdictSucceeded, Before: b.Stack.Digest, Drift: []change.Drift{{Key: key}}}))
		return b.newest()
	}
	deploy("a", VerdictSucceeded)
	deploy("b", VerdictFailed)
	r := check("one")
	require.Equal(t, []any{Drift, "a"}, []any{r.Operation, r.Revision.Commit})
	require.Contains(t, b.Stack.Drift.HeldBack, "ended as failed")

	deploy("c", VerdictSucceeded)
	r = check("one")
	require.Equal(t, Revert, r.Purpose)
	b.finish(b.claim(r), VerdictPlanned)
	require.NoError(t, b.Reject(r.ID, Approver{Name: "someone"}))
	require.Equal(t, HealthDrifted, b.Stack.Health())
	require.Equal(t, Drift, check("one").Operation)
	r = check("two")
	require.Equal(t, Revert, r.Purpose)

	b.finish(b.claim(r), VerdictPlanned)
	deploy("d", VerdictSucceeded)
	r = check("two")
	require.Equal(t, Revert, r.Purpose, "one that a push took the place of is no try")
	b.finish(b.claim(r), VerdictPlanned)
	require.NoError(t, b.Finish(b.write(b.start(Refresh)), "token", Result{Verdict: VerdictSucceeded, Before: "a hotfix", After: "refreshed"}))
	require.Equal(t, Superseded, r.State)
}

func TestAPersonRevertsDriftAndADeployChecksIt(t *testing.T) {
	b := newBench(t)
	deploy := func(commit string, verdict Verdict) {
		require.NoError(t, b.Finish(b.write(b.pushWith(commit, func(*config.Stack) {})), "token", Result{Verdict: verdict, After: commit}))
	}
	find := func(check *Run, drift ...change.Drift) {
		require.Equal(t, Drift, check.Operation)
		require.NoError(t, b.Finish(b.claim(check), "token", Result{Verdict: VerdictSucceeded, Before: b.Stack.Digest, Drift: drift}))
	}
	refusal := func() error {
		_, err := b.Revert("someone")
		return err
	}
	deploy("a", VerdictSucceeded)
	require.ErrorContains(t, refusal(), "no drift that is known")
	find(b.start(Drift), change.Drift{Key: "one"})
	deploy("b", VerdictFailed)
	require.ErrorContains(t, refusal(), "half deployed")

	// A deploy that leaves the drift is followed by a check, and no more.
	deploy("c", VerdictSucceeded)
	find(b.newest(), change.Drift{Key: "one"})
	require.Empty(t, b.Stack.Open)

	// A rejected deploy is not in the way, and its code does not go out with the revert.
	rejected := b.pushWith("d", func(*config.Stack) {})
	b.finish(b.claim(rejected), VerdictPlanned)
	require.ErrorContains(t, refusal(), "is about to deploy")
	require.NoError(t, b.Reject(rejected.ID, Approver{Name: "someone"}))
	b.Pause("someone", "")
	r, err := b.Revert("someone")
	require.NoError(t, err)
	again, _ := b.Revert("someone")
	require.Equal(t, []any{r.ID, "c", GatePaused}, []any{again.ID, r.Revision.Commit, r.Wait.Gate})
	require.Empty(t, b.Demands(r))
	b.Unpause("someone")
	require.NoError(t, b.Finish(b.write(r), "token", Result{Verdict: VerdictSucceeded, After: "c"}))
	require.Nil(t, b.Stack.Drift)
	require.Empty(t, b.Stack.Open)

	find(b.start(Drift), change.Drift{Key: "two"})
	deploy("e", VerdictSucceeded)
	find(b.newest())
	require.Equal(t, HealthOK, b.Stack.Health())
}

func TestAReviewStackExpiresAndComesBack(t *testing.T) {
	b := newBench(t)
	propose := func(commit string) {
		r := revision(commit, "same")
		r.Merge, r.Target.Settings.TTL = &Merge{Way: config.Reviewed}, time.Hour
		b.Observe(Observation{Number: b.Stack.Observation + 1, Pull: "1", Revision: r})
	}
	propose("a")
	b.finish(b.claim(b.newest()), VerdictFailed)
	for _, verdict := range []Verdict{VerdictFailed, VerdictFailed, VerdictSucceeded} {
		require.True(t, b.Due().After(b.Env.Now))
		b.pass(b.Due().Sub(b.Env.Now))
		require.Equal(t, Removal, b.newest().Purpose)
		b.finish(b.write(b.newest()), verdict)
	}
	require.True(t, b.Stack.Gone)
	require.Zero(t, b.Due())
	require.Empty(t, b.Statuses)
	propose("b")
	require.Equal(t, []any{false, Up, Starting}, []any{b.Stack.Gone, b.newest().Operation, b.newest().State})
}

func TestAStackThatStackrunNeverWroteIsNotDestroyed(t *testing.T) {
	b := newBench(t)
	b.finish(b.claim(b.pushWith("a", func(s *config.Stack) { s.DestroyOnRemove = true })), VerdictPlanned)
	b.Observe(Observation{Number: 2, Hold: &Hold{Kind: Removed, Reason: "gone"}})
	require.Len(t, b.Runs, 1)
	require.True(t, b.Stack.Gone)
}

// deployedTwice returns a bench that has deployed a and then b, with the run of a.
func deployedTwice(t *testing.T) (bench, *Run) {
	b := newBench(t)
	first := b.push("a", "A")
	b.finish(b.write(first), VerdictSucceeded)
	b.finish(b.write(b.push("b", "B")), VerdictSucceeded)
	return b, first
}

func TestARollbackThatIsPlanningGivesWayToResume(t *testing.T) {
	b, first := deployedTwice(t)
	r, _ := b.Rollback(first, RunRequest{})
	attempt := b.claim(r)
	require.NoError(t, b.Resume("someone"))
	b.finish(attempt, VerdictPlanned)
	require.Equal(t, Superseded, r.State)
}

func TestAHeadThatWasPlanningIsDeployedAfterARejectedRollback(t *testing.T) {
	b, first := deployedTwice(t)
	attempt := b.claim(b.push("c", "C"))
	r, _ := b.Rollback(first, RunRequest{})
	b.finish(attempt, VerdictPlanned)
	b.finish(b.claim(r), VerdictPlanned)
	require.NoError(t, b.Reject(r.ID, Approver{}))
	require.Equal(t, []any{"c", Starting}, []any{b.newest().Revision.Commit, b.newest().State})
}

func TestATTLNeverEndsByBeingSetOrResumed(t *testing.T) {
	b, _ := deployedTwice(t)
	b.pass(100 * time.Hour)
	r := revision("c", "B")
	r.Target.Settings.TTL = time.Hour
	r.Target.Settings.Schedules = []config.Schedule{{Cron: config.Cron{Expression: "@daily"}, Operation: "up"}}
	b.observe(r)
	b.Pause("someone", "")
	b.pass(100 * time.Hour)
	require.NoError(t, b.Resume("someone"))
	require.Len(t, b.Runs, 2)
	b.pass(time.Hour)
	require.Equal(t, Expiry, b.newest().Purpose)
	b.finish(b.write(b.newest()), VerdictSucceeded)
	b.pass(100 * time.Hour)
	require.Len(t, b.Runs, 3, "a schedule does not bring it back")
}

func TestDestroysAndTheUpsAroundThem(t *testing.T) {
	b, _ := deployedTwice(t)
	require.NoError(t, b.Cancel(b.start(Destroy).ID, "someone"))
	require.Equal(t, HealthOK, b.Stack.Health())

	held := b.pushWith("c", func(s *config.Stack) { s.DependsOn = []string{"missing"} })
	require.Equal(t, GateUpstream, held.Wait.Gate)
	b.finish(b.write(b.start(Destroy)), VerdictSucceeded)
	require.Equal(t, Superseded, held.State)
}

func TestOnePersonCountsOnceUnderAnyRole(t *testing.T) {
	b := newBench(t)
	b.Env.Installation = &config.Installation{People: map[string]config.Person{"dev": {}, "lead": {}}}
	r := b.pushWith("a", func(s *config.Stack) { s.Approval.Approvers.Count = 2 })
	b.finish(b.claim(r), VerdictPlanned)
	for _, name := range []string{"arn:aws:sts::1:assumed-role/a/dev", "arn:aws:sts::1:assumed-role/b/dev", "DEV"} {
		require.NoError(t, b.Approve(r.ID, Approver{Name: name}))
	}
	require.Equal(t, AwaitingApproval, r.State)
}

func TestCodeThatIsDeployedInPartIsNotProven(t *testing.T) {
	for targets, proven := range map[string]int{"": 1, "**::a": 0} {
		b, r := newBench(t), revision("a", "A")
		r.Code, r.Target.Settings.Options.Targets = "code", strings.Fields(targets)
		b.observe(r)
		b.finish(b.write(b.newest()), VerdictSucceeded)
		require.Len(t, b.Stack.Proven, proven)
	}
}

func TestASessionHoldsTheSlotUntilItEndsOrGoesSilent(t *testing.T) {
	b, _ := deployedTwice(t)
	session, err := b.OpenSession("stack history", "someone")
	require.NoError(t, err)
	require.Empty(t, b.Actions(), "no task is launched for it")
	_, err = b.Claim(session.Current().ID, session.Current().Code, "token", "")
	require.NoError(t, err)
	next := b.push("c", "C")
	b.pass(4 * time.Minute)
	require.Equal(t, GateSlot, next.Wait.Gate)
	b.pass(b.Due().Sub(b.Env.Now))
	require.Equal(t, []RunState{Cancelled, Starting}, []RunState{session.State, next.State})
}

func TestPreviewModeStopsAnUpThatHasNotBegunToWrite(t *testing.T) {
	b := newBench(t)
	attempt := b.claim(b.push("a", "a"))
	b.pushWith("b", func(s *config.Stack) { s.PreviewOnly = true })
	cancel, err := b.Heartbeat(attempt, "token", Progress{Writing: true})
	require.NoError(t, err)
	require.True(t, cancel)
	require.Zero(t, b.Stack.Writes)
}

func TestAnEmergencySettlesTheStatusOfEachUpThatItOvertakes(t *testing.T) {
	b := newBench(t)
	first := b.claim(b.push("a", "a"))
	b.push("b", "b")
	b.push("c", "b")
	b.start(Up)
	r, err := b.Start(Up, RunRequest{By: "ops", Emergency: "it is down"})
	require.NoError(t, err)
	b.finish(first, VerdictFailed)
	b.finish(b.write(r), VerdictSucceeded)
	require.Equal(t, []Status{StatusSuccess, StatusSuccess}, []Status{b.status("b"), b.status("c")})
}
