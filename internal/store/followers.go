package store

import (
	"context"
	"errors"
	"time"

	"github.com/stackrun/stackrun/internal/table"
)

// followerLife is as long as a plan can wait for approval.
const followerLife = 90 * 24 * time.Hour

// followerKey is among the tokens' keys, which only the api function may write.
func followerKey(run, name string) table.Key {
	return table.Key{Partition: "token#run#" + run, Sort: HashToken(name)}
}

// AddFollower lets a releaser ask for the outcome of a run. The run cannot say who may,
// since several can ask for the values that one run deploys.
func (s *Store) AddFollower(ctx context.Context, run, name string) error {
	return s.update(ctx, func(t *tx) error {
		if _, _, err := load[string](ctx, t, followerKey(run, name)); err != nil {
			return err
		}
		return put(t, followerKey(run, name), name, schedule{expires: t.now.Add(followerLife)})
	})
}

// Follows reports whether [Store.AddFollower] has been called for a run and a name.
func (s *Store) Follows(ctx context.Context, run, name string) (bool, error) {
	_, err := get[string](ctx, s, followerKey(run, name))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
