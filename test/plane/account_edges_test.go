package plane_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

func TestAnEarlierHeadWithInvalidSettingsFailsForEveryViewer(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault").work()
	invalid := w.enter("dir: web, brnch: x").tip
	for _, head := range []string{invalid, w.enter("dir: web", "dir: vault").tip} {
		require.NoError(t, w.set("heads/feature", head).Propose(t.Context(), head))
		w.settle()
	}
	for _, pattern := range []string{"**", "web/*"} {
		p := w.viewer(pattern).progress(invalid)
		require.Equal(t, protocol.OutcomeFailed, p.Outcome, pattern)
		require.Contains(t, p.Problems[0], "brnch", pattern)
	}
}

func TestDeliveriesThatShareAReadingEachHaveTheirOwnRefsRuns(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web", "dir: vault, branch: vault").move("heads/vault").work()
	onMain := w.edit("web/code").move("heads/main").tip
	w.edit("vault/code").move("heads/vault")
	for _, branch := range []string{"main", "vault"} {
		_, err := w.Store.AddRequest(t.Context(), repository, store.Request{Ref: "refs/heads/" + branch})
		require.NoError(t, err)
	}
	w.settle(web, vault)
	w.end(web, succeeded).end(vault, failed).settle()
	rows := func(pattern string) (rows []string) {
		for _, d := range ask[[]protocol.Delivery](w.viewer(pattern), "/deliveries")[:2] {
			rows = append(rows, fmt.Sprint(d.Outcome, " ", d.Runs, " ", d.Commit))
		}
		return rows
	}
	require.Equal(t, []string{"failed 1 " + w.tip, "succeeded 1 " + onMain}, rows("**"))
	require.Equal(t, "succeeded 1 "+onMain, rows("web/*")[0])
}

func TestAWaitingDeployThatTakesNewOutputsIsJoined(t *testing.T) {
	w := newWorld(t, alone).enter("dir: base", "dir: web, tag: 'v*', dependsOn: [base/dev]").move("tags/v1.0.0").work()
	w.edit("base/code", "web/code").push(base)
	w.end(base, failed).move("tags/v1.1.0").hear()
	w.edit("base/code").push(base)
	w.output(base, "two").settle(web)
	w.end(web, failed).settle()
	d := w.viewer("**").tells(w.tip, protocol.OutcomeFailed, "up of web/dev failed: it takes the new outputs of base/dev", "up of base/dev succeeded"+changed)
	require.Equal(t, "it started 1 run and joined 1 older run", d.Reason)
}

func TestAChangedEntryOfAPinnedStackIsNotDeployedWhereverItsCodeIs(t *testing.T) {
	w := newWorld(t, alone).enter("dir: web, tag: 'v*'").move("tags/v1.0.0").work()
	all, first := w.viewer("**"), w.last(web)
	w.update(web, func(s *lifecycle.State) error {
		_, err := s.Rollback(first, lifecycle.RunRequest{By: "ann"})
		return err
	}).settle(web)
	w.output(web, "one").enter("dir: web, tag: 'v*', config: {size: large}").push()
	require.Equal(t, protocol.OutcomeFailed, all.progress(w.tip).Outcome)
	require.Contains(t, all.status(w.tip, web), "cancelled: Pinned, not deployed")

	w.update(web, func(s *lifecycle.State) error { s.Unpin("ann"); return nil }).settle(web)
	w.output(web, "one").settle()
	require.Equal(t, protocol.OutcomeSucceeded, all.progress(w.tip).Outcome)
}

func TestTheListOfDeliveriesFollowsOnlyWhatItCanAfford(t *testing.T) {
	const stacks = 210
	entries := []string{"dir: web"}
	for i := range stacks {
		entries = append(entries, fmt.Sprint("dir: base, stack: s", i))
	}
	w := newWorld(t, alone).enter(entries...)
	w.Store.Limits = nil
	require.NoError(t, w.move("heads/main").Deliver())
	_, err := w.Settle(t.Context())
	require.NoError(t, err)
	for range 5 {
		require.NoError(t, w.Store.AddIgnored(t.Context(), repository, store.Request{}, "a ping"))
	}
	oldest := func(pattern string) protocol.Delivery {
		v := w.viewer(pattern)
		w.Meter.Take()
		d := ask[[]protocol.Delivery](v, "/deliveries")[5]
		require.Less(t, w.Meter.Take()[""].Reads, 20, pattern)
		return d
	}
	d := oldest("web/*")
	require.Equal(t, []string{"running", "it started 1 run"}, []string{string(d.Outcome), d.Reason})
	d = oldest("**")
	require.Equal(t, []string{"", "started", w.tip}, []string{string(d.Outcome), string(d.Result), d.Commit})
	require.Contains(t, d.Reason, "it started 211 runs")
	require.Equal(t, protocol.OutcomeRunning, w.viewer("**").deliveries(w.tip)[0].Outcome, "alone, it is followed")
}
