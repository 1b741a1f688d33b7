package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

func (w *team) freeze(pattern string, lasts time.Duration) {
	now := w.stacks["prod"].Env.Now
	freeze := Freeze{Pattern: pattern, Reason: "an incident", Request: Request{"ann", now}}
	if lasts > 0 {
		freeze.Until = now.Add(lasts)
	}
	var err error
	w.freezes, err = w.freezes.With(freeze)
	require.NoError(w.t, err)
	w.wake()
}

// reply is a reading of refs that have not moved, with answers.
func (b bench) reply(replies Replies) {
	b.Observe(Observation{Number: b.Stack.Observation + 1, Revision: new(*b.Stack.Desired), Replies: replies})
}

// hotfix deploys a commit whose code has the same name, and lists it if that is asked for.
func (w *team) hotfix(b bench, commit string, contained bool) *Run {
	w.t.Helper()
	r, err := b.Hotfix("fix-branch", nil, RunRequest{By: "ann"})
	require.NoError(w.t, err)
	require.Equal(w.t, []*Run{r}, b.Questions().Hotfixes)
	b.reply(Replies{Hotfixes: map[string]Resolution{r.ID: {
		Revision: w.revision(b.Stack.Name, commit, commit), Fix: selection.Fix{Commit: commit}, Head: b.Stack.Desired.Commit, Contained: contained,
	}}})
	b.reply(Replies{Listings: map[string]Listing{r.ID: {Commits: []ListedCommit{{Commit: commit}}}}})
	return r
}

// merge pushes a commit that contains a fix.
func (w *team) merge(b bench, commit, fix string) {
	w.push(commit)
	b.reply(Replies{Fix: &Resolution{Fix: selection.Fix{Commit: fix}, Head: commit, Contained: true}})
}

func TestAFreezeLetsOnlyEmergenciesAndRollbacksThrough(t *testing.T) {
	w, _, _, prod := pipeline(t)
	first := prod.newest()
	w.push("b")
	w.all()
	w.freeze("pro*", 0)
	w.push("c")
	w.all()
	require.Equal(t, "ann froze pro*: an incident; `stackrun thaw 'pro*'` lets it go on", prod.newest().Wait.Reason)
	_, err := prod.Trigger(Destroy, "")
	require.ErrorContains(t, err, "frozen")

	prod.rollBack(first, "")
	w.all()
	require.Equal(t, "a ", prod.live())
	prod.Unpin("ann")
	w.all()
	require.Equal(t, "a ", prod.live())

	_, err = prod.Start(Up, RunRequest{By: "ann", Emergency: "now"})
	require.NoError(t, err)
	w.all()
	w.push("d")
	w.all()
	require.Equal(t, "c ", prod.live())

	_, _, err = w.freezes.Without("prod")
	require.ErrorContains(t, err, "wider freeze")
	w.freeze("pro*", time.Hour)
	prod.Env.Now = prod.Due()
	w.all()
	require.Equal(t, "d ", prod.live())
}

func TestEachHoldIsLiftedByItself(t *testing.T) {
	w, _, _, prod := pipeline(t)
	first := prod.newest()
	w.push("b")
	w.all()
	prod.rollBack(first, "")
	w.all()
	prod.Pause("bob", "")
	require.NoError(t, prod.Resume("bob"))
	require.ErrorContains(t, prod.Resume("cat"), "`stackrun unpin prod`", "a second person ends the same pause")
	prod.Pause("bob", "")
	prod.Unpin("ann")
	w.all()
	require.Equal(t, []any{"a ", GatePaused}, []any{prod.live(), prod.newest().Wait.Gate})
}

func TestAHotfixGoesAloneAndStaysUntilItsBranchHasIt(t *testing.T) {
	w, dev, _, prod := pipeline(t)
	dev.set("v1")
	w.all()
	w.push("untested")
	dev.set("v2")
	w.deploy("dev")
	r := w.hotfix(prod, "fix", false)
	require.Equal(t, "it carries 1 commit that staging has not deployed", r.Unpromoted.String())
	require.Contains(t, prod.topics(), TopicUnpromoted)
	w.all()
	require.Equal(t, "fix v1", prod.live())
	require.ErrorContains(t, prod.Resume("bob"), "pinned by hotfix "+r.ID+" until its branch contains commit fix")

	w.push("later")
	w.all()
	require.Equal(t, "fix v1", prod.live())
	w.merge(prod, "merged", "fix")
	require.Nil(t, prod.Stack.Pin)
	require.Equal(t, GatePromotion, prod.newest().Wait.Gate)
	w.all()
	require.Equal(t, "merged v2", prod.live())

	target, err := prod.Stack.RollbackTarget(prod.history)
	require.NoError(t, err)
	require.Equal(t, r.ID, target)
}

func TestAHotfixDoesNotEndARollback(t *testing.T) {
	w, _, _, prod := pipeline(t)
	first := prod.newest()
	w.push("bad")
	w.all()
	rollback := prod.rollBack(first, "")
	w.all()

	rejected := w.hotfix(prod, "wrong", false)
	prod.finish(prod.claim(rejected), VerdictPlanned)
	require.Contains(t, rejected.Wait.Reason, "and it carries 1 commit")
	require.NoError(t, prod.Reject(rejected.ID, Approver{Name: "bob"}))
	require.Equal(t, rollback.ID, prod.Stack.Pin.Run)

	w.hotfix(prod, "fix", false)
	w.all()
	w.merge(prod, "merged", "fix")
	w.all()
	require.Equal(t, "fix ", prod.live())
	target, err := prod.Stack.RollbackTarget(prod.history)
	require.NoError(t, err)
	require.Equal(t, "a", prod.Run(target).Revision.Commit, "not to what was rolled back")
}

func TestAnOlderCommitOfTheBranchStays(t *testing.T) {
	w, dev, _, _ := pipeline(t)
	w.push("b")
	w.all()
	w.hotfix(dev, "a", true)
	w.all()
	require.Equal(t, "a ", dev.live())
	require.Empty(t, dev.Stack.Pin.Until())
}

func TestAHotfixOfAnInputStaysUntilThatIsPromoted(t *testing.T) {
	w, dev, _, prod := pipeline(t)
	r, err := prod.Hotfix("", map[string]string{"image": "v7"}, RunRequest{By: "ann"})
	require.NoError(t, err)
	require.Equal(t, "it carries image=v7 that staging has not deployed", r.Unpromoted.String())
	dev.set("v6")
	w.all()
	require.Equal(t, "a v7", prod.live())
	dev.set("v7")
	w.all()
	dev.set("v8")
	w.all()
	require.Equal(t, "a v8", prod.live())
}

func TestGitThatIsDownEndsAHotfixAndNotAnEmergency(t *testing.T) {
	w, _, _, prod := pipeline(t)
	w.push("b")
	waiting := prod.newest()
	hotfix, err := prod.Hotfix("fix", nil, RunRequest{By: "ann"})
	require.NoError(t, err)
	require.True(t, prod.Stack.Reread && prod.Stack.Asking)
	prod.pass(lookUpLimit)
	require.Contains(t, hotfix.Error, "`stackrun run prod up --commit fix`")
	require.Equal(t, []any{Queued, HealthOK}, []any{waiting.State, prod.Stack.Health()})

	r, err := prod.Start(Up, RunRequest{By: "ann", Emergency: "now"})
	require.NoError(t, err)
	require.Equal(t, GateUnpromoted, r.Wait.Gate)
	prod.pass(listLimit)
	require.Equal(t, Starting, r.State)
	require.Contains(t, prod.topics(), TopicUnpromoted)
}

func (b bench) redeploy() *Run {
	b.t.Helper()
	r, err := b.Redeploy(RunRequest{By: "ann"})
	require.NoError(b.t, err)
	return r
}

func TestARotationKeepsEachStacksCodeAndOrder(t *testing.T) {
	w := newTeam(t, map[string]*config.Stack{
		"staging": {}, "db": {PromoteFrom: "staging"}, "app": {DependsOn: []string{"db"}}, "report": {DependsOn: []string{"db"}},
	})
	db, app, report := w.stacks["db"], w.stacks["app"], w.stacks["report"]
	app.rollBack(app.newest(), "")
	w.all()
	w.push("untested")
	held := db.newest()

	first, second := db.redeploy(), app.redeploy()
	require.Same(t, second, app.redeploy())
	require.Contains(t, second.Wait.Reason, first.ID)
	w.end(db, Result{Verdict: VerdictFailed})
	require.True(t, second.Wait.Failed, "the database still has the old password")

	db.redeploy()
	w.end(db, Result{Verdict: VerdictSucceeded, OutputsDigest: "another connection string"})
	w.deploy("app", "report")
	for _, b := range []bench{db, app, report} {
		require.Equal(t, []any{"a ", Rotation}, []any{b.live(), b.Stack.Deployed.Purpose}, b.Stack.Name)
	}
	require.NotNil(t, app.Stack.Pin)
	require.Equal(t, Queued, held.State)
}

func TestRotationsFollowPromotionAndEmergenciesOnlyTheirDependencies(t *testing.T) {
	w := newTeam(t, map[string]*config.Stack{"dev": {}, "db": {PromoteFrom: "dev"}, "app": {DependsOn: []string{"db"}}})
	dev, db, app := w.stacks["dev"], w.stacks["db"], w.stacks["app"]
	dev.redeploy()
	require.Equal(t, "dev", app.redeploy().Wait.On)
	wait := app.newest().Wait
	require.Contains(t, wait.SeenBy(func(string) bool { return true }).Reason, "of dev goes first")
	hidden := wait.SeenBy(func(stack string) bool { return stack == "app" })
	require.Equal(t, []string{"db", "it comes after db, which waits for a stack above it"}, []string{hidden.On, hidden.Reason})

	var urgent []*Run
	for _, b := range []bench{db, app} {
		r, err := b.Redeploy(RunRequest{By: "ann", Emergency: "it leaked"})
		require.NoError(t, err)
		urgent = append(urgent, r)
	}
	require.Equal(t, []any{Starting, "db"}, []any{urgent[0].State, urgent[1].Wait.On})
	w.end(db, Result{Verdict: VerdictFailed})
	require.Equal(t, Starting, urgent[1].State)
}

func TestARotationNeverUndoesADeploy(t *testing.T) {
	for verdict, want := range map[Verdict]string{VerdictSucceeded: "b", VerdictFailed: "a"} {
		b, _ := deployedTwice(t)
		b.finish(b.write(b.push("a", "A")), VerdictSucceeded)
		attempt := b.write(b.push("b", "B"))
		b.pass(time.Second)
		r := b.redeploy()
		b.finish(attempt, verdict)
		require.Equal(t, []any{Starting, want}, []any{r.State, r.Revision.Commit})
		require.Equal(t, verdict == VerdictFailed, b.Rule(r).When == config.Always, "undoing half a deploy is for a person to decide")
	}
}

func TestAnOutsideChangeIsRememberedUntilAWholeUp(t *testing.T) {
	b := newBench(t)
	run := func(r *Run, result Result) {
		require.NoError(t, b.Finish(b.write(r), "token", result))
	}
	run(b.push("a", "A"), Result{Verdict: VerdictSucceeded, After: "left"})
	refresh := b.claim(b.start(Refresh))
	_, err := b.Heartbeat(refresh, "token", Progress{Writing: true, Before: "moved"})
	require.NoError(t, err)
	b.TaskStopped(refresh, "task", "killed")
	retry := b.claim(b.newest())
	_, err = b.Heartbeat(retry, "token", Progress{Writing: true, Checked: true, Before: "moved"})
	require.NoError(t, err)
	b.finishWith(retry, Result{Verdict: VerdictSucceeded, Before: "moved", After: "refreshed"})
	targeted, err := b.Start(Up, RunRequest{By: "ann", Options: config.RunOptions{Targets: []string{"urn"}}})
	require.NoError(t, err)
	run(targeted, Result{Verdict: VerdictSucceeded, Before: "refreshed", After: "targeted"})
	require.True(t, b.Stack.Outside)
	run(b.start(Up), Result{Verdict: VerdictSucceeded, Before: "targeted", After: "whole"})
	require.False(t, b.Stack.Outside)
}
