// Package secretstest is the suite that every [secrets.Store] has to pass.
package secretstest

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/internal/secrets"
)

// Run runs the suite on an empty store.
func Run(t *testing.T, store secrets.Store) {
	ctx := t.Context()
	_, err := store.Get(ctx, "db")
	require.Equal(t, secrets.NotSet("db"), err)

	for _, value := range []string{"one", " two\nlines, ü\n"} {
		require.NoError(t, store.Put(ctx, "db", value))
		require.ErrorIs(t, store.Create(ctx, "db", "other"), secrets.ErrExists)
		got, err := store.Get(ctx, "db")
		require.NoError(t, err)
		require.Equal(t, value, got)
	}

	// A second passphrase would lock its first stack's secrets away for good.
	passphrases := make([]string, 10)
	var racers errgroup.Group
	for i := range passphrases {
		racers.Go(func() (err error) {
			passphrases[i], err = secrets.Ensure(ctx, store, secrets.PassphraseName("prod"))
			return err
		})
	}
	require.NoError(t, racers.Wait())
	require.Len(t, slices.Compact(slices.Clone(passphrases)), 1)

	listed, err := store.List(ctx)
	require.NoError(t, err)
	require.Equal(t, []string{"db"}, slices.Collect(maps.Keys(listed)), "the passphrases that stackrun made are not listed")
	require.WithinDuration(t, time.Now(), listed["db"], time.Hour)
	require.NoError(t, store.Delete(ctx, "db"))
	require.Equal(t, secrets.NotSet("db"), store.Delete(ctx, "db"))
	_, err = store.Get(ctx, "db")
	require.Equal(t, secrets.NotSet("db"), err)
}
