package lifecycle

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
)

func (b bench) finishWith(attempt string, result Result) {
	b.t.Helper()
	result.Diff = true
	require.NoError(b.t, b.Finish(attempt, "token", result))
}

func TestARunEndsWithWhatItChangedAndNotWithAPlan(t *testing.T) {
	done, planned := change.Counts{Delete: 1}, change.Counts{Create: 5}
	b := newBench(t)
	r := b.push("a", "A")
	b.finishWith(b.claim(r), Result{Verdict: VerdictPlanned, Changes: planned, Previewed: true})
	require.NoError(t, b.Approve(r.ID, Approver{Name: "someone"}))
	require.Zero(t, r.Applied)

	wrote := b.write(r)
	b.finishWith(wrote, Result{Verdict: VerdictInterrupted, Changes: done})
	b.finishWith(b.claim(r), Result{Verdict: VerdictPlanned, Changes: planned, Previewed: true})
	require.Equal(t, []any{planned, false}, []any{r.Changes, r.ShowsApplied()}, "an approver reads the plan")
	require.NoError(t, b.Reject(r.ID, Approver{Name: "someone"}))
	require.Equal(t, []any{done, wrote, true}, []any{r.Changes, r.Diff, r.ShowsApplied()})
	require.Equal(t, done, b.Announcements[len(b.Announcements)-1].Changes)
	require.Contains(t, b.Acts[len(b.Acts)-1].Detail, "1 delete")
}

func TestARetryIsToldWhatTheCrashedRunChanged(t *testing.T) {
	b := newBench(t)
	r := b.push("a", "A")
	reported := b.write(r)
	b.finishWith(reported, Result{Verdict: VerdictInterrupted, Changes: change.Counts{Delete: 1}})
	killed := b.claim(r)
	kept := Kept{Saved: true, ServiceVersion: ServiceVersion{Version: 7, VersionDigest: "state"}}
	_, err := b.Heartbeat(killed, "token", Progress{Writing: true, Kept: kept})
	require.NoError(t, err)
	b.TaskStopped(killed, "task", "killed")
	b.TaskStopped(b.write(b.newest()), "task", "killed")
	retry := b.newest()
	require.Equal(t, Applied{Changes: change.Counts{Delete: 1}, Diff: reported, Unreported: killed, Kept: kept}, retry.Applied)

	b.finishWith(b.write(retry), Result{Verdict: VerdictSucceeded, Changes: change.Counts{Delete: 1, Create: 1}, Total: true})
	require.Equal(t, "Deployed: 1 delete, 1 create", b.Statuses[0].Description)
}

func TestOutputsAreThoseOfTheLastWriterOrUnknown(t *testing.T) {
	session := func(command string, end func(bench, string)) func(bench) string {
		return func(b bench) string {
			r, err := b.OpenSession(command, "someone")
			require.NoError(t, err)
			attempt := b.write(r)
			end(b, attempt)
			return attempt
		}
	}
	up := func(begin func(bench, *Run) string, end func(bench, string)) func(bench) string {
		return func(b bench) string {
			attempt := begin(b, b.push("b", "B"))
			end(b, attempt)
			return attempt
		}
	}
	succeed := func(b bench, attempt string) { b.finish(attempt, VerdictSucceeded) }
	kill := func(b bench, attempt string) { b.TaskStopped(attempt, "task", "killed") }
	for name, c := range map[string]struct {
		happen func(bench) string
		stay   bool
	}{
		"an up stores none":          {up(bench.write, succeed), false},
		"it fails, and stores none":  {up(bench.write, func(b bench, attempt string) { b.finish(attempt, VerdictFailed) }), false},
		"it is killed as it writes":  {up(bench.write, kill), false},
		"it is killed before":        {up(bench.claim, kill), true},
		"a person runs an up":        {session("up ...", succeed), false},
		"their destroy goes silent":  {session("... destroy", func(b bench, _ string) { b.pass(sessionSilenceLimit) }), false},
		"they import a state":        {session("stack import ...", succeed), false},
		"they read the stack's past": {session("stack history", succeed), true},
	} {
		b := newBench(t)
		want := b.write(b.push("a", "A"))
		b.finishWith(want, Result{Verdict: VerdictSucceeded, Outputs: true})
		if attempt := c.happen(b); !c.stay {
			want = attempt
		}
		require.Equal(t, want, b.Stack.Outputs, name)
	}
}

func (b bench) substitutes(r *Run) (commits []string) {
	for _, substitute := range b.Stack.Substitutes(r) {
		commits = append(commits, substitute.Commit)
	}
	return commits
}

func TestACommitThatIsGoneHasSubstitutesWithTheSameFiles(t *testing.T) {
	b := newBench(t)
	first := b.push("a", "A")
	b.finish(b.write(first), VerdictSucceeded)
	require.Empty(t, b.substitutes(first))
	b.push("amended", "A")
	waiting := b.push("b", "B")
	b.finish(b.claim(waiting), VerdictPlanned)
	for _, operation := range []Operation{Drift, Refresh, Destroy} {
		r, err := b.Trigger(operation, "")
		require.NoError(t, err)
		require.Equal(t, []any{"a", []string{"amended"}}, []any{r.Revision.Commit, b.substitutes(r)}, "the head has other files")
		require.NoError(t, b.Cancel(r.ID, "someone"))
	}

	b.push("reworded", "B")
	require.NoError(t, b.Approve(waiting.ID, Approver{Name: "someone", Plan: 1}))
	require.Equal(t, []string{"reworded"}, b.substitutes(waiting))
	attempt := b.claim(waiting)
	for _, commit := range []string{"unknown", "reworded"} {
		require.Equal(t, "b", waiting.Revision.Commit)
		_, err := b.Heartbeat(attempt, "token", Progress{Substitute: commit, Writing: true})
		require.NoError(t, err)
	}
	b.finish(attempt, VerdictSucceeded)
	require.Equal(t, []any{"reworded", StatusSuccess}, []any{b.Stack.Deployed.Commit, b.status("reworded")})
	require.Equal(t, []string{"amended"}, b.substitutes(b.rollBack(first, "")))
}

func TestSubstitutesAreBoundedAndAsTrustedAsTheCommit(t *testing.T) {
	b := newBench(t)
	for i := range 2 * maxEquals {
		b.finish(b.write(b.push(fmt.Sprint("commit", i), fmt.Sprint(i))), VerdictSucceeded)
		b.push(fmt.Sprint("amended", i), fmt.Sprint(i))
	}
	require.Len(t, b.Stack.Equals, maxEquals)
	require.Len(t, b.substitutes(b.newest()), 1)

	pinned := revision("on-no-branch", b.Stack.Desired.Fingerprint.Files)
	pinned.At = config.Source{Commit: pinned.Commit}
	b.observe(pinned)
	require.NotContains(t, b.substitutes(b.newest()), pinned.Commit)
}

func TestARunOfDeployedCodeHasTodaysTimeout(t *testing.T) {
	b := newBench(t)
	b.finish(b.write(b.push("a", "A")), VerdictSucceeded)
	raised := revision("b", "A")
	raised.Target.Settings.Timeout, raised.Target.Settings.Watch = 5*time.Hour, []string{"new"}
	b.observe(raised)
	check, err := b.Trigger(Drift, "")
	require.NoError(t, err)
	b.claim(check)
	require.Equal(t, []any{"a", config.Stack{Timeout: 5 * time.Hour}}, []any{check.Revision.Commit, check.Revision.Target.Settings})
}

func TestACommitWithAnotherLibraryIsNoSubstitute(t *testing.T) {
	b := newBench(t)
	first := b.push("a", "A")
	b.finish(b.write(first), VerdictSucceeded)
	other := revision("b", "A")
	other.Fingerprint.Uses = "another library"
	b.observe(other)
	require.Empty(t, b.substitutes(first))
}
