package store

import "context"

// FreezesUntold returns the patterns whose stacks have yet to hear that a freeze has begun or ended.
func (s *Store) FreezesUntold(ctx context.Context) ([]string, error) {
	list, err := get[freezeList](ctx, s, freezesKey)
	return list.Untold, err
}
