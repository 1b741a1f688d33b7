package store

import (
	"context"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

// Roster is the stacks of a repository as they were at the start of a reading.
type Roster struct {
	// Stacks are sorted by name.
	Stacks []lifecycle.Stack

	store      *Store
	repository string
	catalog    []CatalogEntry
	records    []table.Record
}

// Roster reads the stacks of a repository, or of all if it is "".
func (s *Store) Roster(ctx context.Context, repository string) (*Roster, error) {
	catalog, err := s.Catalog(ctx, repository)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(catalog, func(a, b CatalogEntry) int { return strings.Compare(a.Stack, b.Stack) })
	r := &Roster{make([]lifecycle.Stack, len(catalog)), s, repository, catalog, make([]table.Record, len(catalog))}
	return r, s.Each(len(catalog), func(i int) (err error) {
		if r.records[i], err = s.Table.Get(ctx, stackKey(catalog[i].Stack)); err == nil {
			r.Stacks[i], err = decode[lifecycle.Stack](r.records[i])
		}
		return err
	})
}

// Observe is [Store.ObserveStack], but it first tries an idle stack as the roster has
// it, without reading it again. That is safe because a newer reading always writes the
// stack, and the write fails if the record has changed. It may be called once for each
// stack, whose entry in Stacks must not be used afterwards.
func (r *Roster) Observe(ctx context.Context, name string, o lifecycle.Observation, installed func(repository string) bool) (lifecycle.Decision, error) {
	return r.ObserveWith(ctx, name, o.Number, installed, func(*lifecycle.State) (lifecycle.Observation, error) { return o, nil })
}

// ObserveWith is [Roster.Observe] for an observation that depends on the stack's record.
// observe is called for each version of it that is tried.
func (r *Roster) ObserveWith(
	ctx context.Context, name string, number int64, installed func(repository string) bool, observe func(*lifecycle.State) (lifecycle.Observation, error),
) (decision lifecycle.Decision, err error) {
	repository := r.repository
	i, reuse := slices.BinarySearchFunc(r.Stacks, name, func(s lifecycle.Stack, name string) int { return strings.Compare(s.Name, name) })
	if reuse {
		stack := &r.Stacks[i]
		reuse = stack.Repository == repository && stack.Pull == "" && !stack.Gone && len(stack.Open) == 0 && stack.Observation < number
	}
	err = r.store.update(ctx, func(t *tx) (err error) {
		var state *lifecycle.State
		if reuse {
			reuse, t.loaded[stackKey(name)] = false, r.records[i]
			state, err = t.stateOf(ctx, r.Stacks[i])
			t.listed.doubtUnless(r.catalog[i])
		} else {
			state, err = t.loadState(ctx, name)
		}
		if err != nil {
			return err
		}
		if stack := &state.Stack; stack.Repository != repository || stack.Pull != "" || stack.Gone {
			if !stack.Gone && (len(stack.Open) > 0 || stack.Pull != "" || (installed(stack.Repository) && !stack.Held(lifecycle.Removed))) {
				return &NameTaken{stack.Repository}
			}
			if err := t.enrol(ctx, stack, repository, number); err != nil {
				return err
			}
		}
		o, err := observe(state)
		if err != nil {
			return err
		}
		state.Observe(o)
		decision = state.Stack.Decision
		return t.saveState(ctx, state)
	})
	return decision, err
}
