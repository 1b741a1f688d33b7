//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/test/harness"
)

func TestAReadTokenFetchesFromGiteasLFS(t *testing.T) {
	t.Parallel()
	harness.Tool(t, "git-lfs")
	g := startGitea(t)
	repo := g.repo()
	repo.Git("lfs", "install", "--local")
	repo.Git("lfs", "track", "*.bin")
	repo.Write("asset.bin", "whole")
	commit, dir := repo.Ship(), t.TempDir()
	require.Contains(t, repo.Git("show", "HEAD:asset.bin"), "oid sha256:")

	remote := forge.Remote{URL: g.URL + "/dev/infra.git", Username: "dev", Password: g.read}
	require.NoError(t, checkout.Merged(t.Context(), dir, repo.Env, remote, checkout.Merge{Head: commit}))
	content, err := os.ReadFile(filepath.Join(dir, "asset.bin"))
	require.NoError(t, err)
	require.Equal(t, "whole", string(content))
}
