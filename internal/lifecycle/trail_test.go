package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
)

func TestCallsAreAnnouncedOnceAndLookedForSinceTheLastCleanCheck(t *testing.T) {
	b, _ := deployedTwice(t)
	traced := func(name string, calls ...change.Call) change.Traced {
		return change.Traced{Cause: change.Cause{Resource: name, Trail: change.Trail{Calls: calls}}, Keys: []string{name}}
	}
	// check returns the resources that a run announces, and when it began.
	check := func(operation Operation, found ...change.Traced) (announced []string, began time.Time) {
		b.Env.Now, b.Announcements = b.Env.Now.Add(time.Hour), nil
		result := Result{Verdict: VerdictSucceeded, Traced: found}
		for _, f := range found {
			result.Drift = append(result.Drift, change.Drift{Key: f.Resource, What: f.Resource})
		}
		attempt, began := b.claim(b.start(operation)), b.Env.Now
		b.Env.Now = began.Add(time.Minute)
		require.NoError(t, b.Finish(attempt, "token", result))
		for _, a := range b.Announcements {
			for _, cause := range a.Causes {
				require.Equal(t, TopicDrifted, a.Topic)
				announced = append(announced, cause.Resource)
			}
		}
		return announced, began
	}
	require.Zero(t, b.Stack.Clean, "a deploy reads nothing back")
	_, clean := check(Drift)
	call := change.Call{Who: "ann"}
	for i, step := range []struct {
		found []change.Traced
		want  []string
	}{
		{[]change.Traced{traced("late")}, []string{"late"}},
		{[]change.Traced{traced("late")}, nil},
		{[]change.Traced{traced("late", call)}, []string{"late"}},
		// A lookup that fails in between does not make the call news again.
		{[]change.Traced{traced("late")}, nil},
		{[]change.Traced{traced("late", call), traced("new", call)}, []string{"new"}},
	} {
		announced, _ := check(Drift, step.found...)
		require.Equal(t, step.want, announced, i)
		require.Equal(t, clean, b.Stack.Clean)
	}
	announced, refreshed := check(Refresh, traced("other", call))
	require.Equal(t, []string{"other"}, announced)
	require.Equal(t, refreshed, b.Stack.Clean)
}

func TestADeployOfTheStacksTargetsLeavesOtherDriftToBeChecked(t *testing.T) {
	b, _ := deployedTwice(t)
	require.NoError(t, b.Finish(b.claim(b.start(Drift)), "token", Result{Verdict: VerdictSucceeded, Drift: []change.Drift{{Key: "a"}}}))
	up := b.start(Up)
	attempt := b.write(up)
	up.Revision.Target.Settings.Refresh, up.Revision.Target.Settings.Options.Targets = true, []string{"urn"}
	b.finish(attempt, VerdictSucceeded)
	require.Zero(t, b.Stack.Clean)
	require.Equal(t, Drift, b.newest().Operation)
}
