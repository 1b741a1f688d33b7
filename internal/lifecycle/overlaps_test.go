package lifecycle

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// These tests are about one thing happening while another is under way.

func (b bench) hotfixImage() *Run {
	b.t.Helper()
	r, err := b.Hotfix("", map[string]string{"image": "v7"}, RunRequest{By: "ann"})
	require.NoError(b.t, err)
	return r
}

func TestAHotfixKeepsWhatWasDeployedWhileItWaited(t *testing.T) {
	w, dev, _, _ := pipeline(t)
	w.push("b")
	dev.hotfixImage()
	w.deploy("dev")
	require.Equal(t, "b v7", dev.live())

	w, dev, _, _ = pipeline(t)
	dev.set("v2")
	w.hotfix(dev, "fix", false)
	w.deploy("dev")
	require.Equal(t, "fix v2", dev.live())

	w, dev, _, _ = pipeline(t)
	configured := w.revision("dev", "b", "a")
	configured.Fingerprint.Config = "new"
	dev.observe(configured)
	r := w.hotfix(dev, "fix", false)
	w.deploy("dev")
	require.Contains(t, r.Error, "`stackrun run dev up --commit fix-branch`")
	require.Equal(t, "new", dev.Stack.Deployed.Fingerprint.Config)
	require.Nil(t, dev.Stack.Pin)
}

func TestAnUpThatWasPlanningDoesNotUndoARollback(t *testing.T) {
	for name, start := range map[string]func(bench) *Run{
		"a hotfix": func(b bench) *Run { return b.hotfixImage() },
		"an emergency": func(b bench) *Run {
			r, _ := b.Start(Up, RunRequest{By: "ann", Emergency: "now"})
			return r
		},
	} {
		w, dev, _, _ := pipeline(t)
		first := dev.newest()
		w.push("b")
		w.all()
		r := start(dev)
		attempt := dev.claim(r)
		dev.rollBack(first, "")
		dev.finish(attempt, VerdictPlanned)
		require.Equal(t, Superseded, r.State, name)
	}
}

func TestUnpinDeploysEvenIfAHotfixOfTheSameIsPlanning(t *testing.T) {
	w, dev, _, _ := pipeline(t)
	attempt := dev.claim(dev.hotfixImage())
	dev.set("v7")
	dev.Unpin("bob")
	dev.finish(attempt, VerdictPlanned)
	w.all()
	require.Equal(t, "a v7", dev.live())
}

func TestResumeLeavesAHotfixBeneathARollback(t *testing.T) {
	w, dev, _, _ := pipeline(t)
	first := dev.newest()
	dev.hotfixImage()
	w.all()
	dev.finish(dev.claim(dev.rollBack(first, "")), VerdictPlanned)
	require.ErrorContains(t, dev.Resume("bob"), "`stackrun unpin dev`")
}

func TestAHotfixIsComparedWithTheHeadOfItsOwnReading(t *testing.T) {
	for commit, stays := range map[string]bool{"b": false, "a": true} {
		w, dev, _, _ := pipeline(t)
		r, err := dev.Hotfix(commit, nil, RunRequest{By: "ann"})
		require.NoError(t, err)
		dev.Observe(Observation{Number: dev.Stack.Observation + 1, Revision: w.revision("dev", "b", "b"), Replies: Replies{Hotfixes: map[string]Resolution{
			r.ID: {Revision: w.revision("dev", commit, commit), Fix: selection.Fix{Commit: commit}, Head: "b", Contained: true},
		}}})
		w.all()
		require.Equal(t, []any{commit + " ", stays}, []any{dev.live(), dev.Stack.Pin != nil})
	}
}

func TestAPinAsksUntilItsHeadHasBeenCompared(t *testing.T) {
	w, dev, _, _ := pipeline(t)
	w.hotfix(dev, "fix", false)
	w.all()
	asks := func(event func()) bool {
		dev.Stack.Reread = false
		event()
		return dev.Stack.Reread && dev.Stack.Asking
	}
	// The reading could not fetch the history, and so brings no reply.
	require.True(t, asks(func() { w.push("merged") }))
	require.False(t, asks(func() { dev.reply(Replies{}) }), "a host that is down is not asked without a pause")
	require.True(t, asks(func() { dev.pass(dev.Due().Sub(dev.Env.Now)) }))
	require.False(t, asks(func() { dev.reply(Replies{Fix: &Resolution{Fix: selection.Fix{Commit: "fix"}, Head: "merged"}}) }))
	require.Zero(t, dev.Due())
}

func TestAValueThatAHotfixDeployedIsPromotedOnceItIsSet(t *testing.T) {
	w, dev, _, prod := pipeline(t)
	dev.hotfixImage()
	w.all()
	require.Equal(t, "a ", prod.live())
	dev.set("v7")
	w.all()
	require.Equal(t, "a v7", prod.live())
}

func TestCodeThatRanOnlyWithAHotfixesValueIsNotPromotedWithoutIt(t *testing.T) {
	w, dev, staging, _ := pipeline(t)
	dev.hotfixImage()
	w.all()
	w.hotfix(dev, "fix", false)
	w.all()
	w.merge(dev, "fix", "fix")
	w.all()
	require.Equal(t, []string{"fix v7", "a "}, []string{dev.live(), staging.live()})
	dev.Unpin("ann")
	w.all()
	require.Equal(t, "fix ", staging.live())
}

func TestADeployCoversOnlyTheSecretsThatChangedBeforeItsClaim(t *testing.T) {
	b, first := deployedTwice(t)
	b.Pause("ann", "")
	b.redeploy()
	b.pass(time.Second)
	attempt := b.write(b.rollBack(first, ""))
	b.pass(time.Second)
	r := b.redeploy()
	b.finish(attempt, VerdictSucceeded)
	require.Equal(t, []any{Queued, "a"}, []any{r.State, r.Revision.Commit})
}

func TestARotationAsksBeforeItUndoesADeployThatWasCutShort(t *testing.T) {
	b, _ := deployedTwice(t)
	attempt := b.write(b.push("c", "C"))
	r := b.redeploy()
	b.push("d", "D")
	b.finish(attempt, VerdictInterrupted)
	require.Equal(t, []any{Starting, "b", config.Always}, []any{r.State, r.Revision.Commit, b.Rule(r).When})

	b, _ = deployedTwice(t)
	r = b.redeploy()
	b.finish(b.write(r), VerdictInterrupted)
	require.Empty(t, b.Demands(r), "its own attempt changed no code")
}

func TestAHotfixThatIsTurnedDownLeavesNewOutputsToBeDeployed(t *testing.T) {
	w := newTeam(t, map[string]*config.Stack{"net": {}, "app": {DependsOn: []string{"net"}, Inputs: map[string]string{"image": ".+"}}})
	net, app := w.stacks["net"], w.stacks["app"]
	app.Pause("ann", "")
	r := app.hotfixImage()
	net.start(Up)
	w.end(net, Result{Verdict: VerdictSucceeded, OutputsDigest: "new"})
	app.Unpause("ann")
	app.finish(app.claim(r), VerdictPlanned)
	require.NoError(t, app.Reject(r.ID, Approver{Name: "bob"}))
	require.True(t, app.newest().FollowsOutputsOf("net"))
}

func TestNobodyShortensAnothersFreeze(t *testing.T) {
	now := time.Unix(1e9, 0)
	freeze := func(by string, until time.Time) Freeze {
		return Freeze{Pattern: "prod", Request: Request{by, now}, Until: until}
	}
	soon, later := now.Add(time.Hour), now.Add(2*time.Hour)
	for _, c := range []struct {
		first, second Freeze
		refused       bool
	}{
		{freeze("ann", time.Time{}), freeze("bob", soon), true},
		{freeze("ann", later), freeze("bob", soon), true},
		{freeze("ann", soon), freeze("bob", later), false},
		{freeze("ann", soon), freeze("bob", time.Time{}), false},
		{freeze("ann", time.Time{}), freeze("ann", soon), false},
	} {
		_, err := Freezes{c.first}.With(c.second)
		require.Equal(t, c.refused, err != nil, "%s, and then %s", c.first, c.second)
	}
}

// A run's ID is from when its handler began, which may be before an earlier run's did.
func TestValuesArePromotedInTheOrderOfTheirDeploys(t *testing.T) {
	w, dev, _, prod := pipeline(t)
	dev.set("v1")
	w.all()
	dev.Env.NewRunID = func() string { return "0000" }
	dev.set("v2")
	w.all()
	require.Equal(t, "a v2", prod.live())
}

func TestAnEmergencyAfterAPinGoesWhateverItsID(t *testing.T) {
	b, first := deployedTwice(t)
	b.finish(b.write(b.rollBack(first, "")), VerdictSucceeded)
	b.Env.NewRunID = func() string { return "0000" }
	r, err := b.Start(Up, RunRequest{By: "ann", Emergency: "now"})
	require.NoError(t, err)
	require.Equal(t, Starting, r.State)
}

func TestUnpinDoesNotRunAHotfixesCodeWithoutItsValue(t *testing.T) {
	w, _, _, prod := pipeline(t)
	prod.hotfixImage()
	w.all()
	w.hotfix(prod, "fix", false)
	w.all()
	w.push("fix")
	prod.Unpin("ann")
	require.Equal(t, []any{Queued, "fix v7"}, []any{prod.newest().State, prod.live()})
	w.all()
	require.Equal(t, "fix ", prod.live())
}
