package protocol

import (
	"testing"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/golden"
)

// A task that was started before an upgrade reports after it, and artifacts outlast both.
func TestMessagesAndArtifactsKeepTheirFormat(t *testing.T) {
	golden.Format[Job](t, "job")
	golden.Format[lifecycle.Progress](t, "progress")
	golden.Format[lifecycle.Result](t, "result")
	golden.Format[lifecycle.Announcement](t, "announcement")
	golden.Unreleased[TrailTerms](t, "trail")
	golden.Format[change.Diff](t, "diff")
	golden.Format[[]change.Node](t, "resources")
}
