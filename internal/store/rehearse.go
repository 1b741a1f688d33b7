package store

import (
	"context"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

// Rehearse applies an event to a stack and stores nothing, to learn whether it would be refused.
func (s *Store) Rehearse(ctx context.Context, name string, event func(*lifecycle.State) error) error {
	t := &tx{store: s, now: s.Now(), loaded: map[table.Key]table.Record{}}
	state, err := t.loadState(ctx, name)
	if err != nil {
		return err
	}
	return event(state)
}
