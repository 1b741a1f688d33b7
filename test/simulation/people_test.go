package simulation

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/control/approvals"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// review is the review stack of the one request.
const review = "a/dev-pr-1"

func (w *world) byHand(stack string, event func(*lifecycle.State) error) {
	w.spawn(func(ctx context.Context) { _, _ = w.store.UpdateStack(ctx, stack, event) })
}

func starting(operation lifecycle.Operation, emergency string) func(*lifecycle.State) error {
	return func(s *lifecycle.State) error {
		_, err := s.Start(operation, lifecycle.RunRequest{By: "someone", Emergency: emergency})
		return err
	}
}

func resuming(s *lifecycle.State) error {
	s.Unpause("someone")
	s.Unpin("someone")
	return nil
}

// answer has a person read the plans that a stack is waiting with now, and answer them
// whenever their turn comes. It reports whether there were any.
func (w *world) answer(stack string, approve bool) (found bool) {
	record, _ := w.store.Stack(context.Background(), stack)
	runs, _ := w.store.RunsByID(context.Background(), record.Open)
	for _, run := range runs {
		if run.State == lifecycle.AwaitingApproval {
			found, w.approved[run.Approval.Digest] = true, w.approved[run.Approval.Digest] || approve
			w.spawn(func(ctx context.Context) {
				_, _ = approvals.Answer(ctx, w.store, nil, run, approve, lifecycle.Approver{Name: "someone", Plan: run.Approval.Plan})
			})
		}
	}
	return found
}

// meddle has a person, or a rule of theirs, do something to a stack.
func (w *world) meddle(r *rand.Rand, stack string) {
	switch r.IntN(14) {
	case 0, 1:
		w.byHand(stack, starting([]lifecycle.Operation{lifecycle.Up, lifecycle.Preview, lifecycle.Refresh}[r.IntN(3)], ""))
	case 2:
		w.byHand(stack, starting(lifecycle.Up, "a fire"))
	case 3:
		w.byHand(stack, func(s *lifecycle.State) error { return s.Cancel(append(s.Stack.Open, "")[0], "someone") })
	case 4:
		w.byHand(stack, func(s *lifecycle.State) error { s.Pause("someone", ""); return nil })
	case 5:
		w.byHand(stack, resuming)
	case 6:
		if deployed := w.delivered[stack]; len(deployed) > 0 {
			to, _ := w.store.Run(context.Background(), deployed[r.IntN(len(deployed))])
			order := lifecycle.RunRequest{By: "someone", Emergency: []string{"", "a fire"}[r.IntN(2)]}
			w.byHand(stack, func(s *lifecycle.State) error { _, err := s.Rollback(to, order); return err })
		}
	case 7:
		w.post(func(ctx context.Context) {
			_, _ = w.dispatcher.Trigger(ctx, protocol.Trigger{Stack: stack, Operation: lifecycle.Drift})
		})
	case 8:
		if runs, _ := w.store.Runs(context.Background(), stack, "", 3); len(runs) > 0 {
			last := runs[r.IntN(len(runs))]
			if last.Stack == stack {
				w.byHand(stack, func(s *lifecycle.State) error { _, err := s.Rerun(last, "someone"); return err })
			}
		}
	case 9:
		// Nobody enters it, so it holds the slot until it is given up.
		w.byHand(stack, func(s *lifecycle.State) error { _, err := s.OpenSession("stack history", "someone"); return err })
	default:
		for _, stack := range stacks {
			w.answer(stack, r.IntN(6) > 0)
		}
	}
}

// propose opens, changes or closes the request.
func (w *world) propose(r *rand.Rand, stack string) {
	if w.pull.Open = !w.pull.Open || r.IntN(3) > 0; w.pull.Open {
		next := w.head()
		next.contents = maps.Clone(next.contents)
		next.contents[stack] = fmt.Sprint("proposed", r.IntN(2))
		w.pull.Number, w.pull.Branch, w.pull.Head = 1, "main", fmt.Sprint("commit", len(w.commits))
		w.commits[w.pull.Head], w.forks[w.pull.Head] = next, w.heads[len(w.heads)-1]
	}
	w.deliver("pull_request", `{"action": "synchronize", "number": 1, "pull_request": {"number": 1}, "repository": {"full_name": "acme/infra"}}`)
}

func (h host) Pull(ctx context.Context, _ string, _ int) (pull forge.Pull, err error) {
	err = h.w.call(ctx, func(bool) error { pull = h.w.pull; return nil })
	return pull, err
}

func (h host) MergeBase(_ context.Context, _ string, pull forge.Pull, _ string) (string, error) {
	return h.w.forks[pull.Head], nil
}

func (h host) PutComment(ctx context.Context, _ string, _ int, draft forge.Draft) (forge.Comment, error) {
	return forge.Comment{ID: 1}, h.send(ctx, func() { h.w.comment = draft.Body })
}

// unblock does what the stacks say that they are waiting for a person to do, and
// reports whether there was anything.
func (w *world) unblock() (acted bool) {
	all, _ := w.store.Stacks(context.Background(), "")
	for _, stack := range all {
		switch {
		case stack.Pause != nil || stack.Pin != nil:
			w.byHand(stack.Name, resuming)
		case w.answer(stack.Name, true):
		case stack.Teardown.Halted:
			w.byHand(stack.Name, starting(lifecycle.Destroy, ""))
		case stack.Hold == nil && len(stack.Open) == 0 && stack.Health() == lifecycle.HealthFailed:
			// It was cancelled, rejected or crashed too often, and says so.
			w.byHand(stack.Name, starting(lifecycle.Up, ""))
		default:
			continue
		}
		acted = true
	}
	return acted
}

// checkRecords holds what the settled stacks say of their runs and outputs to what happened.
func (w *world) checkRecords() {
	ctx := context.Background()
	for _, name := range stacks {
		stack, _ := w.store.Stack(ctx, name)
		if stored, found := w.stored[stack.Outputs]; found && stored != w.cloud[name] {
			w.fail("%s shows the outputs %q as current, but has %q", name, stored, w.cloud[name])
		}
		runs, _ := w.store.Runs(ctx, name, "", 1000)
		for _, run := range runs {
			next, err := w.store.Run(ctx, cmp.Or(run.Successor(), run.ID))
			if err != nil || next.Operation != run.Operation || run.Cause.Kind == "" {
				w.fail("run %s has no cause, or a successor that does not do its work", run.ID)
			}
		}
	}
}

// checkRequest holds the settled world to the promises about the request.
func (w *world) checkRequest() {
	catalog, _ := w.store.Catalog(context.Background(), "")
	if listed := strings.Contains(fmt.Sprint(catalog), review); !w.pull.Open && (listed || w.cloud[review] != "") {
		w.fail("the review stack has outlived its request")
	}
	if strings.Contains(w.comment, "under way") {
		w.fail("the comment says for good that something is under way")
	}
	for _, stack := range slices.Sorted(maps.Keys(w.cloud)) {
		if stack != review && strings.HasPrefix(w.cloud[stack], "proposed") {
			w.fail("unmerged code is deployed to %s", stack)
		}
	}
}
