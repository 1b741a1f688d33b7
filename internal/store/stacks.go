package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"iter"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/telemetry"
)

// ErrOvertaken means that the repository has been read again meanwhile.
var ErrOvertaken = errors.New("a newer reading of the repository has begun")

// NameTaken means that a stack's name belongs to another repository.
type NameTaken struct{ Repository string }

func (e *NameTaken) Error() string { return "the name belongs to repository " + e.Repository }

// UpdateStack applies an event to a stack. The stack, its runs and the commit
// statuses that they call for are written together.
func (s *Store) UpdateStack(ctx context.Context, name string, event func(*lifecycle.State) error) (*lifecycle.State, error) {
	var state *lifecycle.State
	err := s.update(ctx, func(t *tx) (err error) {
		if state, err = t.loadState(ctx, name); err != nil {
			return err
		}
		if state.Stack.Repository == "" {
			return fmt.Errorf("stack %s: %w", name, ErrNotFound)
		}
		if err := event(state); err != nil {
			return err
		}
		return t.saveState(ctx, state)
	})
	return state, err
}

// ObserveStack tells a stack, which need not exist yet, what a reading of a
// repository says. A repository takes over another's stack only when that stack
// is idle and the other has dropped it or, as installed says, is gone.
func (s *Store) ObserveStack(ctx context.Context, repository, name string, o lifecycle.Observation, installed func(repository string) bool) (lifecycle.Decision, error) {
	return (&Roster{store: s, repository: repository}).Observe(ctx, name, o, installed)
}

// enrol makes a stack one of a repository's. A new stack has no number with
// which to refuse an old reading, and a newer reading cannot know of it, so this
// commits only while the reading is the repository's latest.
func (t *tx) enrol(ctx context.Context, stack *lifecycle.Stack, repository string, observation int64) error {
	record, _, err := load[Repository](ctx, t, repositoryKey(repository))
	if err != nil {
		return err
	}
	if record.Observation != observation {
		return ErrOvertaken
	}
	t.check(repositoryKey(repository))
	if stack.Repository != repository || stack.Pull != "" {
		stack.Repository, stack.Observation = repository, 0
	}
	return nil
}

func (t *tx) loadState(ctx context.Context, name string) (*lifecycle.State, error) {
	stack, _, err := load[lifecycle.Stack](ctx, t, stackKey(name))
	if err != nil {
		return nil, err
	}
	stack.Name = name
	return t.stateOf(ctx, stack)
}

// stateOf adds to a stack that has been loaded all that its events need.
func (t *tx) stateOf(ctx context.Context, stack lifecycle.Stack) (*lifecycle.State, error) {
	state := &lifecycle.State{Stack: stack, Env: lifecycle.Env{
		Now: t.now, NewCode: rand.Text, NewRunID: t.nextID, Installation: t.store.Limits,
	}}
	t.meet(ctx, state)
	for _, id := range stack.Open {
		run, found, err := load[*lifecycle.Run](ctx, t, runKey(id))
		if err != nil {
			return nil, err
		}
		if !found {
			return nil, fmt.Errorf("stack %s names run %s, whose record is missing", stack.Name, id)
		}
		state.Runs = append(state.Runs, run)
	}
	t.listed = listingOf(state)
	if t.store.Limits != nil {
		t.places = newPlaces(t, state)
		state.Env.Admit = func(run *lifecycle.Run) string { return t.places.admit(ctx, run) }
	}
	return state, nil
}

func (t *tx) saveState(ctx context.Context, state *lifecycle.State) error {
	stack := state.Stack
	for _, run := range state.Runs {
		if _, existed := t.loaded[runKey(run.ID)]; !existed {
			if err := put(t, historyKey(stack.Record().Stack, run.ID), run.ID, schedule{}); err != nil {
				return err
			}
		}
		if err := t.trace(ctx, run); err != nil {
			return err
		}
		if err := put(t, runKey(run.ID), run, schedule{}); err != nil {
			return err
		}
	}
	for _, notice := range state.Statuses {
		if err := t.notify(telemetry.WithRun(ctx, state.Run(notice.Run)), stack.Repository, notice); err != nil {
			return err
		}
	}
	for _, announcement := range state.Announcements {
		if err := t.announce(announcement); err != nil {
			return err
		}
	}
	for _, act := range state.Acts {
		if err := t.audit(act); err != nil {
			return err
		}
	}
	if err := t.saveUnlisted(ctx, state); err != nil {
		return err
	}
	if t.places != nil {
		if err := t.places.save(ctx); err != nil {
			return err
		}
	}
	if err := errors.Join(t.saveListing(ctx, state), t.saveMoves(ctx, state), t.saveLinks(ctx, state), t.saveReread(ctx, stack), t.saveWritten(ctx, stack)); err != nil {
		return err
	}
	key := stackKey(stack.Name)
	if len(t.writes) > 0 {
		// The stack's version stands for all its runs: they were read one by one,
		// and only a write of the stack proves that they belonged together.
		record := t.loaded[key]
		record.Data = nil
		t.loaded[key] = record
	}
	when := schedule{due: state.Due()}
	if stack.Record().Previews() && len(stack.Open) == 0 {
		when.expires = t.now.Add(statusRetention)
	}
	return put(t, key, stack, when)
}

// saveReread has the repository read again for a stack that has learned of more paths, or has a question.
func (t *tx) saveReread(ctx context.Context, stack lifecycle.Stack) error {
	if !stack.Reread {
		return nil
	}
	return t.updateRepository(ctx, stack.Repository, func(r *Repository) ([]lifecycle.CommitStatus, error) {
		r.Request()
		r.Recheck = r.Requested
		return nil, nil
	})
}

// saveMoves tells a request where its runs stand.
func (t *tx) saveMoves(ctx context.Context, state *lifecycle.State) error {
	if len(state.Moved) == 0 {
		return nil
	}
	return t.updatePull(ctx, state.Stack.Repository, state.Stack.Pull, true, func(p *pull.Pull) error {
		for _, run := range state.Moved {
			p.Note(run)
		}
		return nil
	})
}

// Advance lets a stack do whatever has become due or possible.
func (s *Store) Advance(ctx context.Context, name string) (*lifecycle.State, error) {
	return s.UpdateStack(ctx, name, func(state *lifecycle.State) error {
		state.Advance()
		return nil
	})
}

// advanceAll is [Store.Advance] for some stacks, which need not exist.
func (s *Store) advanceAll(ctx context.Context, names []string) error {
	return s.Each(len(names), func(i int) error {
		if _, err := s.Advance(ctx, names[i]); !errors.Is(err, ErrNotFound) {
			return err
		}
		return nil
	})
}

// Stack returns a stack.
func (s *Store) Stack(ctx context.Context, name string) (lifecycle.Stack, error) {
	return get[lifecycle.Stack](ctx, s, stackKey(name))
}

// Stacks returns the stacks of a repository, or of all if it is "", by name.
func (s *Store) Stacks(ctx context.Context, repository string) ([]lifecycle.Stack, error) {
	roster, err := s.Roster(ctx, repository)
	if err != nil {
		return nil, err
	}
	return roster.Stacks, nil
}

// Run returns a run.
func (s *Store) Run(ctx context.Context, id string) (*lifecycle.Run, error) {
	return get[*lifecycle.Run](ctx, s, runKey(id))
}

// RunsByID returns the runs with the given IDs, in that order.
func (s *Store) RunsByID(ctx context.Context, ids []string) ([]*lifecycle.Run, error) {
	return getAll[*lifecycle.Run](ctx, s, len(ids), func(i int) table.Key { return runKey(ids[i]) })
}

// Runs returns up to limit runs of a stack, or of all if it is "", newest first.
// If before is set, they are older than the run with that ID.
func (s *Store) Runs(ctx context.Context, stack, before string, limit int) ([]*lifecycle.Run, error) {
	if stack != "" {
		return s.RunsOf(ctx, []string{stack}, before, limit)
	}
	return newest(ctx, s, shardsOf(runKind), before, limit, func(r *lifecycle.Run) string { return r.ID })
}

// History yields up to a thousand runs of a stack, newest first, reading a page at a time.
// An error is the last thing that it yields.
func (s *Store) History(ctx context.Context, stack string) iter.Seq2[*lifecycle.Run, error] {
	const pages, size = 10, 100
	return func(yield func(*lifecycle.Run, error) bool) {
		before := ""
		for range pages {
			runs, err := s.Runs(ctx, stack, before, size)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, run := range runs {
				if !yield(run, nil) {
					return
				}
				before = run.ID
			}
			if len(runs) < size {
				return
			}
		}
	}
}

// RunsOf is [Store.Runs] for some stacks.
func (s *Store) RunsOf(ctx context.Context, stacks []string, before string, limit int) ([]*lifecycle.Run, error) {
	ids, err := s.RunIDs(ctx, stacks, before, limit)
	if err != nil {
		return nil, err
	}
	return s.RunsByID(ctx, ids)
}

// RunIDs is [Store.RunsOf] without reading the runs.
func (s *Store) RunIDs(ctx context.Context, stacks []string, before string, limit int) ([]string, error) {
	return newest(ctx, s, rangesOf(stacks, historyKey), before, limit, func(id string) string { return id })
}

func getAll[T any](ctx context.Context, s *Store, n int, key func(int) table.Key) ([]T, error) {
	values := make([]T, n)
	return values, s.Each(n, func(i int) (err error) {
		values[i], err = get[T](ctx, s, key(i))
		return err
	})
}
