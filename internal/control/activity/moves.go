package activity

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

// move describes something besides an account's runs that may yet add one, or let a held one go on.
type move string

func moveOf(format string, args ...any) move { return move(fmt.Sprintf(format, args...)) }

// unheard returns the stacks that are yet to see a stack's outputs. One that has a
// writer at work looks only when that has ended.
func (t *tracer) unheard(ctx context.Context, name string, watchers []string) ([]move, error) {
	upstream, err := t.store.Stack(ctx, name)
	if err != nil {
		return nil, err
	}
	moves := make([]move, len(watchers))
	err = t.store.Each(len(watchers), func(i int) error {
		stack, err := t.store.Stack(ctx, watchers[i])
		if seen, known := stack.Seen[name]; known && seen != upstream.OutputsDigest && stack.Slot != "" {
			moves[i] = moveOf("%s hears of the outputs of %s once its run %s has ended", stack.Name, name, stack.Slot)
		}
		return err
	})
	signal, signalErr := t.signal(ctx, name)
	return append(slices.DeleteFunc(moves, func(m move) bool { return m == "" }), signal...), errors.Join(err, signalErr)
}

func (t *tracer) signal(ctx context.Context, name string) ([]move, error) {
	signalled, err := t.store.Signalled(ctx, name)
	if !signalled {
		return nil, err
	}
	return []move{moveOf("the stacks that wait for %s are being told", name)}, err
}

// awaitAll notes whatever is on the move in the stacks that the account's runs wait for, or above
// them, and in those whose destroy has to wait for a writer.
func (t *tracer) awaitAll(ctx context.Context) error {
	var names []string
	asked := map[string]bool{}
	for _, run := range t.runs {
		switch {
		case run.Outcome() == protocol.OutcomeRunning && run.Kind().Deploys:
			asked[run.Stack] = true
		case run.Outcome() == protocol.OutcomeWaiting && run.Wait.On != "":
			names = append(names, run.Wait.On)
		}
	}
	for len(names) > 0 {
		names = slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) bool { return asked[name] })
		moves, above := make([][]move, len(names)), make([][]string, len(names))
		err := t.store.Each(len(names), func(i int) (err error) {
			moves[i], above[i], err = t.await(ctx, names[i])
			return err
		})
		if err != nil {
			return err
		}
		for _, name := range names {
			asked[name] = true
		}
		t.moves, names = append(t.moves, slices.Concat(moves...)...), slices.Concat(above...)
	}
	return t.awaitDestroys(ctx)
}

func (t *tracer) await(ctx context.Context, name string) (moves []move, above []string, err error) {
	stack, err := t.store.Stack(ctx, name)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	runs, err := t.store.RunsByID(ctx, stack.Open)
	if err != nil {
		return nil, nil, err
	}
	for _, run := range runs {
		if !run.Held() && run.Kind().Writes && t.byID[run.ID] == nil {
			moves = append(moves, moveOf("run %s of %s goes first", run.ID, name))
		}
	}
	signal, err := t.signal(ctx, name)
	return append(moves, signal...), stack.Watched(), err
}

// destroyLater reports whether a stack was removed with no destroy, which may yet have come to one.
func destroyLater(v store.Verdict) bool {
	return v.Obstacle == lifecycle.Obstacle(lifecycle.Removed) && v.Via != "" && v.Run == ""
}

func (t *tracer) awaitDestroys(ctx context.Context) error {
	for name, v := range t.verdicts {
		if !destroyLater(v) {
			continue
		}
		stack, err := t.store.Stack(ctx, name)
		if err != nil {
			return err
		}
		if stack.DoomedBy() == v.Via && stack.Slot != "" && t.byID[stack.Slot] == nil {
			t.moves = append(t.moves, moveOf("%s is to be destroyed once its run %s has ended", name, stack.Slot))
		}
	}
	return nil
}

// pending describes the moves. Someone who does not see every stack learns only whether a move,
// or a run that is hidden from them, can reach one of theirs.
func (t *tracer) pending() []string {
	hidden := slices.ContainsFunc(t.runs, func(run *TracedRun) bool {
		return run.Outcome() == protocol.OutcomeRunning && run.Kind().Deploys && !t.sight.sees(run.Stack)
	})
	if t.sight != nil && (hidden || len(t.moves) > 0) {
		return []string{"stackrun is still at work on the commit"}
	}
	texts := []string{}
	for _, m := range slices.Compact(slices.Sorted(slices.Values(t.moves))) {
		texts = append(texts, string(m))
	}
	return texts
}
