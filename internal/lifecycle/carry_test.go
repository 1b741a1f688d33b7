package lifecycle

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
)

func TestAPreviewsCountsAreJudgedAsTheCommentShowedThem(t *testing.T) {
	departures := func(previewed, planned change.Counts) []string {
		var preview, deploy Run
		preview.Changes, preview.Premises = previewed, &Premises{}
		deploy.Changes, deploy.Approval = planned, &Approval{}
		return deploy.Departures(&preview, &change.Diff{}, &change.Diff{}, true)
	}
	first := change.Counts{Create: 4, Root: change.Create}
	require.Empty(t, departures(first, first))
	require.Empty(t, departures(change.Counts{Create: 4}, first), "a preview from before counts named the root")
	require.Equal(t, []string{"counts: previewed no resource changes, now 1 delete"}, departures(change.Counts{Delete: 1, Root: change.Delete}, change.Counts{Delete: 1}))
}
