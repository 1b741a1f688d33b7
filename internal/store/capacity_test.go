package store

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

func TestASessionTakesNoPlace(t *testing.T) {
	s := open(t)
	s.Limits = &config.Installation{Concurrency: 1}
	require.NoError(t, observe(t, s, "r", "held", "", nil))
	cancel(t, s, "held")
	state, err := s.UpdateStack(t.Context(), "held", func(state *lifecycle.State) error {
		_, err := state.OpenSession("stack history", "someone")
		return err
	})
	require.NoError(t, err)
	require.Equal(t, lifecycle.Starting, state.Runs[0].State)

	require.NoError(t, observe(t, s, "r", "pushed", "", nil))
	runs, err := s.Runs(t.Context(), "pushed", "", 1)
	require.NoError(t, err)
	require.Equal(t, lifecycle.Starting, runs[0].State)
}
