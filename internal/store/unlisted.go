package store

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

// The catalog lacks the stacks that are gone, and those that only a pull request has. Their names
// are kept apart, so that someone's part of the audit trail can be read without the rest.

func unlistedKey(stack string) table.Key {
	return table.Key{Partition: partition(actKind, "unlisted"), Sort: "stack#" + stack}
}

var unlistedSearchKey = table.Key{Partition: partition(actKind, "unlisted"), Sort: "search"}

// unlistedSearch is how far the trail has been searched for names that the first format did not keep.
type unlistedSearch struct {
	Before string `json:"before,omitempty"`
	Done   bool   `json:"done,omitempty"`
}

// noteUnlisted keeps the name of a stack that has entries, and that the catalog may lack.
func (t *tx) noteUnlisted(ctx context.Context, stack string) error {
	if stack == "" {
		return nil
	}
	if _, _, err := load[string](ctx, t, unlistedKey(stack)); err != nil {
		return err
	}
	return put(t, unlistedKey(stack), stack, schedule{})
}

// saveUnlisted notes a stack that leaves the catalog, or that gets entries while it is not there.
func (t *tx) saveUnlisted(ctx context.Context, state *lifecycle.State) error {
	stack := &state.Stack
	if (stack.Gone || stack.Record().Previews()) && (t.listed.repository != "" || len(state.Acts) > 0) {
		return t.noteUnlisted(ctx, stack.Record().Stack)
	}
	return nil
}

// AuditedStacks returns the names of all stacks that may have entries in the audit trail.
func (s *Store) AuditedStacks(ctx context.Context) ([]string, error) {
	// In this order, a stack that goes meanwhile is in one of the two.
	catalog, err := s.Catalog(ctx, "")
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, entry := range catalog {
		known[entry.Stack] = true
	}
	if err := s.searchUnlisted(ctx, known); err != nil {
		return nil, err
	}
	first := unlistedKey("")
	names, err := list[string](ctx, s, table.Query{Partition: first.Partition, Prefix: first.Sort})
	for _, entry := range catalog {
		names = append(names, entry.Stack)
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// searchUnlisted goes through the trail once in an installation's life, and notes the names that are not
// known. If it is cut short, the next call goes on from there.
func (s *Store) searchUnlisted(ctx context.Context, known map[string]bool) error {
	const batch = 1000
	for done := false; !done; {
		err := s.update(ctx, func(t *tx) error {
			search, _, err := load[unlistedSearch](ctx, t, unlistedSearchKey)
			if done = search.Done; done || err != nil {
				return err
			}
			acts, err := s.Acts(ctx, false, search.Before, batch)
			if err == nil {
				err = s.noteStacksOf(ctx, acts, known)
			}
			if err != nil {
				return err
			}
			if search.Done = len(acts) < batch; !search.Done {
				search.Before = acts[batch-1].ID
			}
			return put(t, unlistedSearchKey, search, schedule{})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) noteStacksOf(ctx context.Context, acts []lifecycle.Act, known map[string]bool) error {
	for _, act := range acts {
		if known[act.Stack] {
			continue
		}
		if err := s.update(ctx, func(t *tx) error { return t.noteUnlisted(ctx, act.Stack) }); err != nil {
			return err
		}
		known[act.Stack] = true
	}
	return nil
}
