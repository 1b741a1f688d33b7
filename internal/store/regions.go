package store

import (
	"context"
	"errors"
	"time"

	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/table"
)

func regionsKey(stack string) table.Key { return table.Key{Partition: "regions", Sort: stack} }

// NoteProfileRegions records that a stack's resources go to the regions that its AWS profiles name.
func (s *Store) NoteProfileRegions(ctx context.Context, stack string) error {
	return s.noteOnce(ctx, regionsKey(stack))
}

// UsesProfileRegions reports whether that has been recorded.
func (s *Store) UsesProfileRegions(ctx context.Context, stack string) (bool, error) {
	return s.noted(ctx, regionsKey(stack))
}

func taskRegionKey(state selection.StateID) table.Key {
	return table.Key{Partition: "regions#task", Sort: HashToken(string(state))}
}

// NoteTaskRegion records that a state's resources stay in the installation's region.
func (s *Store) NoteTaskRegion(ctx context.Context, state selection.StateID) error {
	return s.noteOnce(ctx, taskRegionKey(state))
}

// KeepsTaskRegion reports whether that has been recorded.
func (s *Store) KeepsTaskRegion(ctx context.Context, state selection.StateID) (bool, error) {
	return s.noted(ctx, taskRegionKey(state))
}

func (s *Store) noted(ctx context.Context, key table.Key) (bool, error) {
	_, err := get[time.Time](ctx, s, key)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
