package gitrepo_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/test/harness"
)

func TestTheTreesOfAReadingShareItsLimit(t *testing.T) {
	url := harness.ServeGit(t, t.TempDir()) + "/infra.git"
	repo := harness.NewRepo(t, url)
	repo.Write("file", "content")
	commit, remote := repo.Ship(), forge.Remote{URL: strings.Replace(url, "git:push@", "", 1), Username: "git", Password: "read"}
	ctx := gitrepo.ForOneReading(t.Context())
	_, err := gitrepo.Reader{}.Tree(ctx, remote, commit)
	require.NoError(t, err)
	require.Less(t, gitrepo.LeaveRoom(ctx, 600), int64(256<<20))
	_, err = gitrepo.Reader{}.Tree(ctx, remote, commit)
	require.ErrorContains(t, err, "unpacks to more than 256 MiB")
}
