package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/protocol"
)

func TestWatchAsksForAnUpgradeOfAnInstallationThatGivesNoOutcome(t *testing.T) {
	w := &watcher{sha: "a", board: &board{}}
	_, err := w.take(t.Context(), protocol.Progress{Repository: protocol.Repository{Head: "a"}})
	require.ErrorContains(t, err, "upgrade")
}
