package store

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/table/bolt"
)

func open(t *testing.T) *Store {
	db, err := bolt.Open(filepath.Join(t.TempDir(), "table.db"), func(table.Key) {})
	require.NoError(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return New(db)
}

// observe tells a stack of a revision as the next reading of a repository.
func observe(t *testing.T, s *Store, repository, stack, profile string, hold *lifecycle.Hold) error {
	o := lifecycle.Observation{Revision: &lifecycle.Revision{}, Hold: hold}
	o.Revision.Commit, o.Revision.Target.Settings.Profile = "abc", profile
	require.NoError(t, s.UpdateRepository(t.Context(), repository, func(r *Repository) ([]lifecycle.CommitStatus, error) {
		r.Observation++
		o.Number = r.Observation
		return nil, nil
	}))
	_, err := s.ObserveStack(t.Context(), repository, stack, o, func(name string) bool { return name != "" })
	return err
}

func cancel(t *testing.T, s *Store, stack string) {
	_, err := s.UpdateStack(t.Context(), stack, func(state *lifecycle.State) error { return state.Cancel(state.Stack.Open[0], "someone") })
	require.NoError(t, err)
}

func TestAFullPoolIsAQueueInWhichWritersGoFirst(t *testing.T) {
	s := open(t)
	s.Limits = &config.Installation{Concurrency: 2, Profiles: map[string]config.Profile{"narrow": {Concurrency: 1}}}
	starting := func() string {
		require.NoError(t, s.FillPlaces(t.Context()))
		runs, err := s.Runs(t.Context(), "", "", 100)
		require.NoError(t, err)
		var names []string
		for _, run := range runs {
			if run.State == lifecycle.Starting {
				names = append([]string{run.Stack}, names...)
			}
		}
		return strings.Join(names, " ")
	}
	preview := func(stack string) *lifecycle.Run {
		require.NoError(t, observe(t, s, "r", stack, "wide", nil))
		cancel(t, s, stack)
		state, err := s.UpdateStack(t.Context(), stack, func(state *lifecycle.State) error {
			_, err := state.Start(lifecycle.Preview, lifecycle.RunRequest{By: "someone"})
			return err
		})
		require.NoError(t, err)
		return state.Runs[0]
	}
	preview("look1")
	require.Contains(t, preview("look2").Wait.Reason, "kept for runs that write")
	for _, stack := range []string{"narrow1", "narrow2", "wide1"} {
		require.NoError(t, observe(t, s, "r", stack, stack[:len(stack)-1], nil))
	}
	require.Equal(t, "look1 narrow1", starting())
	cancel(t, s, "look1")
	require.Equal(t, "narrow1 wide1", starting(), "the older preview waits, and so does the run whose profile is full")
	cancel(t, s, "narrow1")
	require.NoError(t, observe(t, s, "r", "late", "narrow", nil))
	require.Equal(t, "narrow2 wide1", starting(), "a newcomer does not take the place that is promised")
	cancel(t, s, "wide1")
	require.Equal(t, "look2 narrow2", starting())
}

func TestANameMovesToAnotherRepositoryOnlyOnceItIsGivenUp(t *testing.T) {
	s := open(t)
	require.NoError(t, observe(t, s, "old", "app/dev", "", nil))
	cancel(t, s, "app/dev")
	require.Equal(t, &NameTaken{"old"}, observe(t, s, "new", "app/dev", "", nil))
	require.NoError(t, observe(t, s, "old", "app/dev", "", &lifecycle.Hold{Kind: lifecycle.Removed}))
	require.NoError(t, observe(t, s, "new", "app/dev", "", nil))
	catalog, err := s.Catalog(t.Context(), "")
	require.NoError(t, err)
	require.Len(t, catalog, 1)
	require.Equal(t, "new", catalog[0].Repository)
	_, late := s.ObserveStack(t.Context(), "old", "late/dev", lifecycle.Observation{Number: 1}, func(string) bool { return false })
	require.ErrorIs(t, late, ErrOvertaken)
}

func TestARecordOfANewerFormatIsRefusedAndKept(t *testing.T) {
	s, ctx := open(t), context.Background()
	require.NoError(t, s.Table.Commit(ctx, table.Write{Record: table.Record{Key: stackKey("a"), Data: []byte(`{"format": 2, "value": {"name": 1}}`)}}))
	_, err := s.UpdateStack(ctx, "a", func(*lifecycle.State) error { return nil })
	require.ErrorContains(t, err, "has format 2, written by a newer stackrun")
}
