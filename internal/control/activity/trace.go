package activity

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
)

// nearRuns is how far on in a stack's history a run's consequences are looked for.
const nearRuns = 20

// TracedRun is a run in an account. The API describes its fields.
type TracedRun struct {
	*lifecycle.Run
	Why, Waiting        string
	Earlier, Joined     bool
	Upstream, Successor string
	// replaces is true if it is another's successor.
	replaces bool
}

// Outcome returns what has come of the run.
func (r *TracedRun) Outcome() protocol.Standing {
	switch {
	case r.State == lifecycle.Succeeded:
		return protocol.OutcomeSucceeded
	case r.Successor != "":
		return protocol.OutcomeReplaced
	case r.State.Final():
		return protocol.OutcomeFailed
	case r.Held():
		return protocol.OutcomeWaiting
	default:
		return protocol.OutcomeRunning
	}
}

// tracer gathers an account. It follows the stacks above those in sight too, since work comes through them.
type tracer struct {
	reach
	store      *store.Store
	repository string
	// commit is the one that the account is about, if it is about one.
	commit string

	// verdicts holds each stack's last.
	verdicts map[string]store.Verdict
	runs     []*TracedRun
	byID     map[string]*TracedRun
	moves    []move
	// statuses are those of the commits that have been asked about.
	statuses map[selection.Origin][]store.Status
}

func newTracer(s *store.Store, within reach, repository, commit string) *tracer {
	return &tracer{
		reach: within, store: s, repository: repository, commit: commit,
		verdicts: map[string]store.Verdict{}, byID: map[string]*TracedRun{}, statuses: map[selection.Origin][]store.Status{},
	}
}

// add returns the account's entry for a run, which is the given one unless it had one before.
func (t *tracer) add(run TracedRun) *TracedRun {
	if t.byID[run.ID] == nil {
		run.Why = cmp.Or(run.Why, run.Reason)
		t.byID[run.ID], t.runs = &run, append(t.runs, &run)
	}
	return t.byID[run.ID]
}

func (t *tracer) statusesOf(ctx context.Context, at selection.Origin) (_ []store.Status, err error) {
	if _, read := t.statuses[at]; !read {
		t.statuses[at], err = t.store.Statuses(ctx, at.Repository, at.Commit)
	}
	return t.statuses[at], err
}

// hear adds some verdicts with their runs. at stands in for the time of one that has none.
func (t *tracer) hear(ctx context.Context, verdicts []store.Verdict, at time.Time) error {
	var running []store.Verdict
	var ids []string
	for _, v := range verdicts {
		if !t.matters(v.Stack) {
			continue
		}
		if v.Decided() || !t.verdicts[v.Stack].Decided() {
			t.verdicts[v.Stack] = v
		}
		if v.Run != "" {
			running, ids = append(running, v), append(ids, v.Run)
		}
	}
	runs, err := t.store.RunsByID(ctx, ids)
	if err != nil {
		return err
	}
	for i, v := range running {
		t.add(TracedRun{Run: runs[i], Why: v.Reason, Joined: runs[i].Created.Before(cmp.Or(v.At, at))})
	}
	return nil
}

// show adds some runs that a commit's statuses stand for.
func (t *tracer) show(ctx context.Context, commit string, ids []string) error {
	runs, err := t.store.RunsByID(ctx, slices.DeleteFunc(ids, func(id string) bool { return id == "" || t.byID[id] != nil }))
	if err != nil {
		return err
	}
	for _, run := range runs {
		// A review stack's destroy is the doing of its request's closing.
		if run.Pull != "" && run.Operation == lifecycle.Destroy {
			continue
		}
		place := slices.Index(run.Commits, commit)
		own := run.Revision.Commit == commit || run.Revision.Origin.Commit == commit || place >= 0
		t.add(TracedRun{Run: run, Earlier: !own && run.State.Final() && run.State != lifecycle.Superseded, Joined: place > 0 && run.By == ""})
	}
	return nil
}

// follow adds all that has followed from the runs so far, a generation at a time.
func (t *tracer) follow(ctx context.Context) error {
	for done := 0; done < len(t.runs); {
		generation := slices.DeleteFunc(slices.Clone(t.runs[done:]), func(r *TracedRun) bool { return r.Earlier })
		done = len(t.runs)
		if err := t.successors(ctx, generation); err != nil {
			return err
		}
		if err := t.downstream(ctx, generation); err != nil {
			return err
		}
	}
	return t.awaitAll(ctx)
}

// successors adds the runs that count in the place of those that did not succeed.
func (t *tracer) successors(ctx context.Context, runs []*TracedRun) (err error) {
	var replaced []*TracedRun
	var ids []string
	for _, run := range runs {
		if run.Outcome() != protocol.OutcomeFailed {
			continue
		}
		if run.Successor, err = t.successorOf(ctx, run.Run); err != nil {
			return err
		} else if run.Successor != "" {
			replaced, ids = append(replaced, run), append(ids, run.Successor)
		}
	}
	found, err := t.store.RunsByID(ctx, ids)
	if err != nil {
		return err
	}
	for i, next := range found {
		t.add(TracedRun{Run: next, Joined: replaced[i].Joined}).replaces = true
	}
	return nil
}

func (t *tracer) successorOf(ctx context.Context, run *lifecycle.Run) (string, error) {
	if id := run.Successor(); id != "" {
		return id, nil
	}
	// A run that was stored without its cause has no successor on record either.
	if run.State == lifecycle.Superseded && run.Cause.Kind == "" {
		next, err := t.next(ctx, run.Stack, run.Ended, func(other *lifecycle.Run) bool {
			return other.ID != run.ID && other.Operation == run.Operation && other.Purpose == ""
		})
		if err != nil {
			return "", err
		} else if next != nil && next.Created.Equal(run.Ended) {
			return next.ID, nil
		}
	}
	if len(run.Commits) == 0 {
		return "", nil
	}
	// Whatever has taken its place on its commit, such as a re-run, does so here too.
	at := selection.Origin{Repository: run.Repository, Commit: run.Commits[len(run.Commits)-1]}
	if run.Repository == t.repository && slices.Contains(run.Commits, t.commit) {
		at.Commit = t.commit
	} else if config.IsArtifactID(at.Commit) {
		at = run.Revision.Origin
	}
	statuses, err := t.statusesOf(ctx, at)
	for _, status := range statuses {
		if stackOf(status) == run.Stack && status.Run > run.ID {
			return status.Run, nil
		}
	}
	return "", err
}

// next returns the first of a stack's own runs from a time on that matches, or nil.
func (t *tracer) next(ctx context.Context, stack string, from time.Time, matches func(*lifecycle.Run) bool) (*lifecycle.Run, error) {
	ids, err := t.store.RunsFrom(ctx, stack, from, nearRuns)
	for _, id := range ids {
		run, err := t.store.Run(ctx, id)
		if err != nil || (run.Stack == stack && matches(run)) {
			return run, err
		}
	}
	return nil, err
}

// downstream adds the runs that the new outputs of some runs have started, in any repository.
func (t *tracer) downstream(ctx context.Context, runs []*TracedRun) error {
	ups := slices.DeleteFunc(runs, func(r *TracedRun) bool { return !changesOutputs(r.Run) })
	started, moves := make([][]*lifecycle.Run, len(ups)), make([][]move, len(ups))
	busy := map[string]bool{}
	for _, run := range t.runs {
		busy[run.Stack] = busy[run.Stack] || !run.Earlier
	}
	err := t.store.Each(len(ups), func(i int) (err error) {
		started[i], moves[i], err = t.startedBy(ctx, ups[i].Run, busy)
		return err
	})
	for i, up := range ups {
		for _, run := range started[i] {
			if run.Created.Before(up.Ended) {
				t.add(TracedRun{Run: run, Joined: true, Upstream: up.ID, Why: "it takes the new outputs of " + up.Stack})
			} else {
				t.add(TracedRun{Run: run, Joined: up.Joined}).Upstream = up.ID
			}
		}
		t.moves = append(t.moves, moves[i]...)
	}
	return err
}

func changesOutputs(r *lifecycle.Run) bool {
	return r.Operation == lifecycle.Up && r.State == lifecycle.Succeeded && !r.SameOutputs
}

// startedBy returns the runs that an up's outputs have started or gone into, and what may yet start
// one. busy holds the stacks that have a run in the account already.
func (t *tracer) startedBy(ctx context.Context, up *lifecycle.Run, busy map[string]bool) (started []*lifecycle.Run, moves []move, err error) {
	watchers, err := t.store.Watchers(ctx, up.Stack)
	watchers = slices.DeleteFunc(watchers, func(name string) bool { return !t.matters(name) })
	if err != nil || len(watchers) == 0 {
		return nil, nil, err
	}
	later, err := t.next(ctx, up.Stack, up.Created, func(other *lifecycle.Run) bool { return changesOutputs(other) && other.Ended.After(up.Ended) })
	if err == nil && later == nil {
		moves, err = t.unheard(ctx, up.Stack, watchers)
	}
	if err != nil {
		return nil, nil, err
	}
	started = make([]*lifecycle.Run, len(watchers))
	err = t.store.Each(len(watchers), func(i int) error {
		// Any other deploy would have taken the outputs along.
		run, err := t.next(ctx, watchers[i], up.Ended, func(other *lifecycle.Run) bool { return other.Kind().TakesOutputs })
		if run != nil && run.FollowsOutputsOf(up.Stack) && (later == nil || run.Created.Before(later.Ended)) {
			started[i] = run
		} else if err == nil && !busy[watchers[i]] {
			started[i], err = t.waitedFor(ctx, watchers[i], up)
		}
		return err
	})
	return slices.DeleteFunc(started, func(r *lifecycle.Run) bool { return r == nil }), moves, err
}

// waitedFor returns the deploy of a stack that was waiting as an up ended, and so takes its outputs, or nil.
func (t *tracer) waitedFor(ctx context.Context, stack string, up *lifecycle.Run) (*lifecycle.Run, error) {
	ids, err := t.store.RunIDs(ctx, []string{stack}, store.IDsFrom(up.Ended), nearRuns)
	for _, id := range ids {
		run, err := t.store.Run(ctx, id)
		if err != nil {
			return nil, err
		} else if run.Stack != stack || !run.Kind().TakesOutputs {
			continue
		}
		n := len(run.Attempts)
		takes := run.State.Waiting() || (n > 0 && !run.Attempts[n-1].Created.Before(up.Ended))
		if takes && slices.Contains(run.Revision.Target.Settings.DependsOn, up.Stack) {
			return run, nil
		}
		break
	}
	return nil, err
}
