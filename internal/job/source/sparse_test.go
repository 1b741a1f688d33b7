package source

import (
	"os"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestOtherFoldersManifestsAreCheckedOutOnlyForAWorkspace(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, fstest.MapFS{"package.json": {Data: []byte("{}")}, "web/package.json": {Data: []byte(`{"workspaces": ["*"]}`)}}))
	require.Equal(t, []string{"package.json"}, memberManifests(root, "web/infra", "nodejs"))
	require.Empty(t, memberManifests(root, "web/infra", "yaml"))
	require.Empty(t, memberManifests(root, "api/infra", "nodejs"))
}
