package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

// audit adds an entry to the audit trail, in the commit of what it describes. One that
// concerns a stack is also kept under that stack, so that listing those reads no others.
func (t *tx) audit(act lifecycle.Act) error {
	act.ID, act.At = t.nextID(), t.now
	act.By, act.Detail = lifecycle.Clip(act.By, 300), lifecycle.Clip(act.Detail, 1000)
	if act.Stack == "" {
		return put(t, adminActKey(act.ID), act, schedule{})
	}
	return errors.Join(put(t, stackActKey(act.Stack, act.ID), act, schedule{}), put(t, actKey(act.ID), act, schedule{}))
}

// Audit adds an entry for something that changes no record.
func (s *Store) Audit(ctx context.Context, act lifecycle.Act) error {
	return s.update(ctx, func(t *tx) error { return errors.Join(t.audit(act), t.noteUnlisted(ctx, act.Stack)) })
}

func actID(act lifecycle.Act) string { return act.ID }

// Acts returns up to limit entries about all stacks, newest first, and with admin those about
// none too. If before is set, they are older than the entry with that ID.
func (s *Store) Acts(ctx context.Context, admin bool, before string, limit int) ([]lifecycle.Act, error) {
	ranges := shardsOf(actKind)
	if admin {
		ranges = append(ranges, adminActKey(""))
	}
	return newest(ctx, s, ranges, before, limit, actID)
}

// AddCommits gives each entry that names a run, and no commit, the commit that the run has
// now. It returns how many runs it has read.
func (s *Store) AddCommits(ctx context.Context, acts []lifecycle.Act) (int, error) {
	lacking := map[string][]*lifecycle.Act{}
	for i, act := range acts {
		if act.Run != "" && act.Commit == "" {
			lacking[act.Run] = append(lacking[act.Run], &acts[i])
		}
	}
	runs, err := s.RunsByID(ctx, slices.Collect(maps.Keys(lacking)))
	if err != nil {
		return 0, err
	}
	for _, run := range runs {
		for _, act := range lacking[run.ID] {
			act.Commit = run.Revision.Commit
		}
	}
	return len(runs), nil
}

// Answer approves a run's plan or rejects it. A refusal goes into the audit trail.
func (s *Store) Answer(ctx context.Context, run *lifecycle.Run, approve bool, by lifecycle.Approver) (*lifecycle.State, error) {
	state, err := s.UpdateStack(ctx, run.Stack, func(state *lifecycle.State) error { return state.Answer(run.ID, approve, by) })
	refusal, refused := errors.AsType[*lifecycle.Refusal](err)
	if !refused {
		return state, err
	}
	act := lifecycle.Act{By: by.Name, Action: "refused", Stack: run.Record().Stack, Run: run.ID, Commit: run.Revision.Commit, Detail: "reject-run: " + refusal.Reason}
	if approve {
		act.Detail = "approve-run: " + refusal.Reason
	}
	return state, cmp.Or(s.Audit(ctx, act), err)
}

// rangesOf returns where each name's records begin.
func rangesOf(names []string, key func(name, id string) table.Key) []table.Key {
	ranges := make([]table.Key, len(names))
	for i, name := range names {
		ranges[i] = key(name, "")
	}
	return ranges
}

// newest merges ranges of records whose sort keys are a prefix and an ID.
func newest[T any](ctx context.Context, s *Store, ranges []table.Key, before string, limit int, id func(T) string) ([]T, error) {
	found := make([][]T, len(ranges))
	err := s.Each(len(ranges), func(i int) (err error) {
		query := table.Query{Partition: ranges[i].Partition, Prefix: ranges[i].Sort, Descending: true, Limit: limit}
		if before != "" {
			query.After = query.Prefix + before
		}
		found[i], err = list[T](ctx, s, query)
		return err
	})
	all := append([]T{}, slices.Concat(found...)...)
	slices.SortFunc(all, func(a, b T) int { return strings.Compare(id(b), id(a)) })
	return all[:min(limit, len(all))], err
}
