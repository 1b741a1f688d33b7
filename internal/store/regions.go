package store

import (
	"context"
	"errors"
	"time"

	"github.com/stackrun/stackrun/internal/table"
)

func regionsKey(stack string) table.Key { return table.Key{Partition: "regions", Sort: stack} }

// NoteProfileRegions records that a stack's resources go to the regions that its AWS profiles name.
func (s *Store) NoteProfileRegions(ctx context.Context, stack string) error {
	return s.noteOnce(ctx, regionsKey(stack))
}

// UsesProfileRegions reports whether that has been recorded.
func (s *Store) UsesProfileRegions(ctx context.Context, stack string) (bool, error) {
	_, err := get[time.Time](ctx, s, regionsKey(stack))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
