package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

func TestOnlyDeploysOfMergedCodeFillTheCache(t *testing.T) {
	require.True(t, (&Run{Operation: Up}).FillsCache())
	for name, run := range map[string]Run{
		"preview": {Operation: Preview}, "drift check": {Operation: Drift}, "session": {Operation: Mend, Purpose: Session},
		"request": {Operation: Up, Origin: Origin{Pull: "1"}}, "review stack": {Operation: Destroy, Revision: Revision{Merge: &Merge{}}},
		"pinned commit": {Operation: Up, Revision: Revision{Head: selection.Head{At: config.Source{Commit: "abc"}}}},
	} {
		require.False(t, run.FillsCache(), name)
	}
}
