package pull

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

func TestAForksCommitRunsOnlyOnceSomeoneHasSeenIt(t *testing.T) {
	row := Row{Stack: "app/dev"}
	p := &Pull{Key: "7", Reading: Reading{Open: true, Fork: true, Head: "first", Rows: []Row{row}}}
	require.ErrorContains(t, p.AskForPreview("", "1", false), "came after that comment")
	require.ErrorContains(t, p.AskForPreview("app/dev", "2", true), "allowed as a whole")
	require.ErrorContains(t, p.AskForPreview("app/dve", "3", true), `did you mean "app/dev"`)
	require.NotNil(t, p.HoldOf(row))

	for range 2 {
		require.NoError(t, p.AskForPreview("", "4", true))
	}
	require.Nil(t, p.HoldOf(row))
	require.Equal(t, 1, p.Round(row.Stack), "a command counts once")

	p.Head = "second"
	require.NotNil(t, p.HoldOf(row))
}

func TestOnlyAReviewStackIsRemovedWithItsRequest(t *testing.T) {
	closed := &Pull{Key: "7"}
	require.Equal(t, &lifecycle.Hold{Kind: lifecycle.Removed, Reason: "request 7 was closed"}, closed.HoldOf(Row{Review: true, Dropped: true}))
	require.Equal(t, lifecycle.NoRef, closed.HoldOf(Row{Dropped: true}).Kind)
}

func TestOnlyAnEndedPreviewOfTheHeadIsRepeated(t *testing.T) {
	preview := &lifecycle.Run{State: lifecycle.Running}
	preview.Revision.Commit = "head"
	current := Pull{Reading: Reading{Open: true, Head: "head"}}
	require.ErrorContains(t, current.Repeatable(preview), "has not ended")
	preview.State = lifecycle.Failed
	require.NoError(t, current.Repeatable(preview))
	for name, reading := range map[string]Reading{
		"closed": {Head: "head"}, "moved on": {Open: true, Head: "newer"}, "not allowed": {Open: true, Head: "head", Fork: true},
	} {
		require.Error(t, (&Pull{Reading: reading}).Repeatable(preview), name)
	}
}
