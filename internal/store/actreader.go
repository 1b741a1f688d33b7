package store

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

// ActReader merges the entries of many stacks, newest first. It keeps its place in each stack, so it
// reads no entry twice, and little more than it returns.
type ActReader struct {
	store  *Store
	stacks []*stackActs
}

// stackActs is one stack's entries that have been read and not returned, and the query for the next.
type stackActs struct {
	waiting []lifecycle.Act
	query   table.Query
	ended   bool
}

// ReadActs begins with the entries that are older than the one with an ID, if that is set.
func (s *Store) ReadActs(stacks []string, before string) *ActReader {
	const firstPage = 16
	r := &ActReader{store: s}
	for _, first := range rangesOf(stacks, stackActKey) {
		query := table.Query{Partition: first.Partition, Prefix: first.Sort, Descending: true, Limit: firstPage}
		if before != "" {
			query.After = query.Prefix + before
		}
		r.stacks = append(r.stacks, &stackActs{query: query})
	}
	return r
}

// Next returns that many entries, or the last ones.
func (r *ActReader) Next(ctx context.Context, count int) (acts []lifecycle.Act, err error) {
	for len(acts) < count {
		if slices.ContainsFunc(r.stacks, func(s *stackActs) bool { return !s.ended && len(s.waiting) == 0 }) {
			if err := r.fill(ctx); err != nil {
				return nil, err
			}
		}
		var newest *stackActs
		for _, s := range r.stacks {
			if len(s.waiting) > 0 && (newest == nil || s.waiting[0].ID > newest.waiting[0].ID) {
				newest = s
			}
		}
		if newest == nil {
			break
		}
		acts, newest.waiting = append(acts, newest.waiting[0]), newest.waiting[1:]
	}
	return acts, nil
}

// fill reads on in all the stacks that are running low, so that they do not wait for the table one by one.
func (r *ActReader) fill(ctx context.Context) error {
	const largestPage = 1000
	low := slices.DeleteFunc(slices.Clone(r.stacks), func(s *stackActs) bool { return s.ended || len(s.waiting) > s.query.Limit/4 })
	return r.store.Each(len(low), func(i int) error {
		s := low[i]
		acts, err := list[lifecycle.Act](ctx, r.store, s.query)
		s.waiting, s.ended = append(s.waiting, acts...), len(acts) < s.query.Limit
		if !s.ended {
			s.query.After, s.query.Limit = s.query.Prefix+acts[len(acts)-1].ID, min(2*s.query.Limit, largestPage)
		}
		return err
	})
}
