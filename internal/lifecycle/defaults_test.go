package lifecycle

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func (b bench) history(yield func(*Run, error) bool) {
	for _, r := range slices.Backward(b.Runs) {
		if !yield(r, nil) {
			return
		}
	}
}

func TestEachRollbackGoesFurtherBack(t *testing.T) {
	b := newBench(t)
	deploy := func(r *Run, verdict Verdict) *Run {
		b.finish(b.write(r), verdict)
		return r
	}
	goesTo := func(want *Run) {
		t.Helper()
		id, err := b.Stack.RollbackTarget(b.history)
		require.NoError(t, err)
		require.Equal(t, want.ID, id)
	}
	_, err := b.Stack.RollbackTarget(b.history)
	require.ErrorContains(t, err, "`stackrun rollback app/dev RUN`")

	first := deploy(b.push("a", "A"), VerdictSucceeded)
	second := deploy(b.push("b", "B"), VerdictSucceeded)
	third := deploy(b.push("c", "C"), VerdictSucceeded)
	deploy(b.push("d", "D"), VerdictFailed)
	for _, want := range []*Run{third, second, first} {
		goesTo(want)
		deploy(b.rollBack(want, ""), VerdictSucceeded)
	}
	_, err = b.Stack.RollbackTarget(b.history)
	require.ErrorContains(t, err, "deployed anything older")
}

func TestARestoreTakesTheLastRestorePoint(t *testing.T) {
	stack, preview := Stack{Name: "app/dev"}, &Run{}
	wrote := &Run{Tries: Tries{Attempts: []Attempt{{Wrote: true}}}}
	saved := &Run{Report: Report{RestorePoint: "1-1"}}
	for want, recent := range map[*Run][]*Run{saved: {preview, wrote, saved}, wrote: {preview, wrote}} {
		got, err := stack.RestoreTarget(recent)
		require.NoError(t, err)
		require.Same(t, want, got)
	}
	_, err := stack.RestoreTarget([]*Run{preview})
	require.ErrorContains(t, err, "`stackrun restore app/dev RUN`")
}

func TestARollbackFindsItsTargetAfterTheStackHasLearnedAPath(t *testing.T) {
	b, first := deployedTwice(t)
	b.Stack.Deployed.Fingerprint.Uses = "taken again"
	id, err := b.Stack.RollbackTarget(b.history)
	require.NoError(t, err)
	require.Equal(t, first.ID, id)
}
