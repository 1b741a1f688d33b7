package activity

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/redact"
	"github.com/stackrun/stackrun/internal/store"
)

// Account is what has come of a commit or a delivery, for the stacks in someone's sight. Why
// each stack ran or did not is in the readings. The rest is read from the runs as they stand now.
type Account struct {
	protocol.Account
	// Verdicts has one for each run and then one for each other stack, the most pressing first.
	Verdicts []protocol.Verdict
	Runs     []*TracedRun
	// Pending describes what may yet add a run, or let a held one go on.
	Pending []string
}

// account follows what the tracer has been given, and tells the part that is in sight.
func (t *tracer) account(ctx context.Context, readings ...store.Reading) (a Account, err error) {
	if err := t.follow(ctx); err != nil {
		return a, err
	}
	a.Pending = t.pending()
	ran, earlier := map[string]bool{}, map[string]string{}
	for _, run := range t.runs {
		if !t.sight.sees(run.Stack) {
			continue
		}
		if run.Upstream != "" && !t.sight.sees(t.byID[run.Upstream].Stack) {
			run.Upstream = ""
		}
		if run.Wait != nil {
			run.Waiting = lifecycle.HideRoot(run.Wait.SeenBy(t.sight.sees).Rooted(), t.sight.sees)
		}
		a.Runs = append(a.Runs, run)
		if run.Earlier {
			earlier[run.Stack] = run.ID
		} else {
			ran[run.Record().Stack], a.Verdicts = true, append(a.Verdicts, t.verdictOfRun(run))
		}
	}
	for name, v := range t.verdicts {
		gone := !v.Decided() && v.Obstacle == lifecycle.Obstacle(lifecycle.Removed)
		if t.sight.sees(name) && !ran[name] && !gone {
			a.Verdicts = append(a.Verdicts, t.idleVerdict(v, earlier[name]))
		}
	}
	slices.SortFunc(a.Verdicts, func(x, y protocol.Verdict) int {
		return cmp.Or(t.urgency(x)-t.urgency(y), strings.Compare(x.Stack, y.Stack), strings.Compare(x.Run, y.Run))
	})
	a.Account = t.describe(readings, a.Runs)
	return a, nil
}

// describe returns what the commit says of itself, which is the business only of those whose stacks it has
// reached. Those whose stacks merely follow its branch get its SHA. Of a pull request's, only its runs know.
func (t *tracer) describe(readings []store.Reading, runs []*TracedRun) protocol.Account {
	var copies []lifecycle.CommitInfo
	followed, reached := false, t.sight == nil
	for _, run := range runs {
		if run.Revision.Commit == t.commit {
			reached, copies = true, append(copies, cmp.Or(run.Commit, run.Revision.Info))
		}
	}
	for _, reading := range readings {
		for _, head := range reading.Heads {
			if head.Commit == t.commit {
				copies = append(copies, head.CommitInfo)
			}
		}
		for _, v := range reading.Verdicts {
			if v.Concerns(t.commit) && t.sight.sees(v.Stack) {
				stopped := v.Obstacle == lifecycle.ObstaclePin || v.Obstacle == lifecycle.Obstacle(lifecycle.Broken)
				followed, reached = true, reached || stopped || v.Run != "" || v.Via == t.commit
			}
		}
	}
	switch {
	case reached:
		info := mostMasked(copies)
		return protocol.Account{Commit: t.commit, Message: info.Subject, Author: info.Author}
	case followed:
		return protocol.Account{Commit: t.commit}
	default:
		return protocol.Account{}
	}
}

// mostMasked chooses among copies of what a commit says. Each runner masks only its own stack's secrets, and Git none.
func mostMasked(copies []lifecycle.CommitInfo) (best lifecycle.CommitInfo) {
	masks := func(info lifecycle.CommitInfo) int { return strings.Count(info.Subject+info.Author, redact.Mask) }
	for _, info := range copies {
		if best == (lifecycle.CommitInfo{}) || masks(info) > masks(best) {
			best = info
		}
	}
	return best
}

func (t *tracer) verdictOfRun(run *TracedRun) protocol.Verdict {
	v := protocol.Verdict{
		Stack: run.Record().Stack, Commit: run.Revision.Commit, Run: run.ID, Reason: run.Why,
		Outcome: run.Outcome(), Operation: run.Operation, State: run.State, Joined: run.Joined, HeldBy: run.HeldBy(),
	}
	switch {
	case run.State == lifecycle.Succeeded:
		v.Detail = run.Changes.String()
	case run.State.Final():
		v.Detail = lifecycle.Clip(lifecycle.FirstLine(run.Error), 400)
	case run.Wait != nil:
		v.Detail = run.Waiting
		if run.Wait.Root != "" && !t.sight.sees(run.Wait.Root) {
			v.HeldBy = run.Wait.SeenBy(t.sight.sees).On
		}
	}
	return v
}

func (t *tracer) idleVerdict(v store.Verdict, earlier string) protocol.Verdict {
	view := protocol.Verdict{Stack: v.Stack, Commit: v.Commit, Reason: v.Reason, Outcome: protocol.OutcomeNothing, Earlier: earlier}
	switch {
	case v.Decided():
		view.Obstacle = v.Obstacle
	case v.Obstacle == lifecycle.Obstacle(lifecycle.NoRef):
		view.Reason = "it follows " + v.Follows + ", which has nothing to deploy"
	case v.Commit == t.commit && v.Commit != "":
		view.Reason = "it follows " + v.Follows + ", and was at this commit already"
	default:
		view.Reason = "it follows " + v.Follows
	}
	return view
}

// urgency orders verdicts. A failure comes before the runs that it holds.
func (t *tracer) urgency(v protocol.Verdict) int {
	return slices.Index([]bool{
		v.Outcome == protocol.OutcomeFailed && (v.State == lifecycle.Failed || v.State == lifecycle.Crashed),
		v.Outcome == protocol.OutcomeFailed,
		v.State == lifecycle.AwaitingApproval,
		v.Outcome == protocol.OutcomeWaiting,
		v.Outcome == protocol.OutcomeRunning,
		v.Outcome == protocol.OutcomeSucceeded,
		v.Outcome == protocol.OutcomeReplaced,
		v.Obstacle != "",
		t.verdicts[v.Stack].Decided(),
		true,
	}, true)
}

// has reports whether one of the account's runs has an outcome.
func (a *Account) has(outcome protocol.Standing) bool {
	return slices.ContainsFunc(a.Runs, func(run *TracedRun) bool { return run.Outcome() == outcome })
}

// judge gives the account its outcome. moving and held say whether something besides its runs is.
func (a *Account) judge(moving, held bool) {
	switch {
	case moving || len(a.Pending) > 0 || a.has(protocol.OutcomeRunning):
		a.Outcome = protocol.OutcomeRunning
	case len(a.Problems) > 0 || a.has(protocol.OutcomeFailed):
		a.Outcome = protocol.OutcomeFailed
	case held || a.has(protocol.OutcomeWaiting):
		a.Outcome = protocol.OutcomeWaiting
	case slices.ContainsFunc(a.Runs, func(run *TracedRun) bool { return !run.Earlier }):
		a.Outcome = protocol.OutcomeSucceeded
	default:
		a.Outcome = protocol.OutcomeNothing
	}
}
