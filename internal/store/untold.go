package store

import "context"

// FreezesUntold reports whether stacks have yet to hear that a freeze has begun or ended.
func (s *Store) FreezesUntold(ctx context.Context) (bool, error) {
	list, err := get[freezeList](ctx, s, freezesKey)
	return len(list.Untold) > 0, err
}
