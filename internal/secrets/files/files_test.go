package files

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/secrets/secretstest"
)

func TestConformance(t *testing.T) {
	store := Store{Dir: filepath.Join(t.TempDir(), "secrets")}
	secretstest.Run(t, store)
	entries, err := os.ReadDir(store.Dir)
	require.NoError(t, err)
	require.Len(t, entries, 1)
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		require.EqualValues(t, 0o600, info.Mode())
	}
}
