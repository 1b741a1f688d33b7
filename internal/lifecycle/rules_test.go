package lifecycle

import (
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
	r := b.pushWith("a", func(s *config.Stack) {
		s.Approval.Approvers = config.Approvers{Users: []string{"dev", "lead"}, NotAuthor: true}
	})
	b.finish(b.claim(r), VerdictPlanned)
	require.ErrorContains(t, b.Approve(r.ID, Approver{Name: "guest"}), "guest is not among the approvers")
	require.ErrorContains(t, b.Reject(r.ID, Approver{Name: "guest"}), "guest is not among the approvers")
	require.ErrorContains(t, b.Approve(r.ID, Approver{Name: "Dev", Authors: []string{"dev"}}), "its authors may not approve")
	require.NoError(t, b.Approve(r.ID, Approver{Name: "lead"}))
	require.Contains(t, r.Wait.Reason, "1 more approval(s) from ops")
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

	b.Resume("someone")
	b.finish(b.claim(r), VerdictPlanned)
	b.Env.Now = b.Due()
	require.Error(t, b.Approve(r.ID, Approver{Name: "someone"}), "even before the tick has come")
	require.Contains(t, r.Error, "its plan expired")
}

func TestARejectedRollbackLeavesNoPin(t *testing.T) {
	b := newBench(t)
	first := b.push("a", "A")
	b.finish(b.write(first), VerdictSucceeded)
	b.finish(b.write(b.push("b", "B")), VerdictSucceeded)
	r, err := b.Rollback(first, Order{By: "someone"})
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
	require.Equal(t, Revert, check("two").Purpose)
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
	require.Empty(t, b.Notices)
	propose("b")
	require.Equal(t, []any{false, Up, Starting}, []any{b.Stack.Gone, b.newest().Operation, b.newest().State})
}

func TestAStackThatStackrunNeverWroteIsNotDestroyed(t *testing.T) {
	b := newBench(t)
	b.finish(b.claim(b.pushWith("a", func(s *config.Stack) { s.DestroyOnRemove = true })), VerdictPlanned)
	b.Observe(Observation{Number: 2, Hold: &Hold{Kind: Removed}})
	require.Len(t, b.Runs, 1)
	require.True(t, b.Stack.Gone)
}
