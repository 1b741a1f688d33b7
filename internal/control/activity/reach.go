package activity

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
)

// Sight reports whether someone may know of a stack. Nil sees all.
type Sight func(stack string) bool

func (s Sight) sees(stack string) bool { return s == nil || s(stack) }

// reach is the stacks whose runs matter to someone: those in sight, and those above them.
type reach struct {
	sight Sight
	above map[string]bool
	// sources are what the stacks in sight follow, by repository.
	sources map[string][]config.Source
}

func (r reach) matters(stack string) bool { return r.sight.sees(stack) || r.above[stack] }

func reachOf(ctx context.Context, s *store.Store, sight Sight) (reach, error) {
	r := reach{sight, map[string]bool{}, map[string][]config.Source{}}
	if sight == nil {
		return r, nil
	}
	catalog, err := s.Catalog(ctx, "")
	var names []string
	for _, entry := range catalog {
		if sight(entry.Stack) {
			names = append(names, entry.Stack)
		}
	}
	for len(names) > 0 && err == nil {
		stacks := make([]lifecycle.Stack, len(names))
		err = s.Each(len(names), func(i int) (err error) {
			if stacks[i], err = s.Stack(ctx, names[i]); errors.Is(err, store.ErrNotFound) {
				return nil
			}
			return err
		})
		var watched []string
		for _, stack := range stacks {
			watched = append(watched, stack.Watched()...)
			if known := r.sources[stack.Repository]; sight(stack.Name) && !slices.Contains(known, stack.Settings.Source) {
				r.sources[stack.Repository] = append(known, stack.Settings.Source)
			}
		}
		names = nil
		for _, name := range watched {
			if !r.matters(name) {
				r.above[name], names = true, append(names, name)
			}
		}
	}
	return r, err
}

var errTooMuch = errors.New("following it takes too many reads")

// allowance is the reads for the runs of the delivery at a place in a list. One push can
// have thousands of runs, so only the first few rows can afford all of those.
func allowance(place int) int { return max(4000>>place, 200) }

// rationed is a table that answers only so many reads.
type rationed struct {
	table.Table
	left atomic.Int64
}

func ration(s *store.Store, reads int) *store.Store {
	limited := &rationed{Table: s.Table}
	limited.left.Store(int64(reads))
	return s.Over(limited)
}

func (r *rationed) Get(ctx context.Context, key table.Key) (table.Record, error) {
	if r.left.Add(-1) < 0 {
		return table.Record{}, errTooMuch
	}
	return r.Table.Get(ctx, key)
}

func (r *rationed) List(ctx context.Context, query table.Query) ([]table.Record, error) {
	if r.left.Add(-1) < 0 {
		return nil, errTooMuch
	}
	return r.Table.List(ctx, query)
}
