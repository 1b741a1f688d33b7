package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// The outcomes that test/e2e does not bring about.
func TestJudge(t *testing.T) {
	run := func(state lifecycle.RunState) protocol.Run { return protocol.Run{State: state} }
	for name, c := range map[string]struct {
		progress protocol.Progress
		want     result
		moving   bool
	}{
		"superseded by no run": {progress: protocol.Progress{Runs: []protocol.CommitRun{{Run: run(lifecycle.Superseded)}}}, want: resultFailed},
		"superseded by one that failed": {
			progress: protocol.Progress{Runs: []protocol.CommitRun{{Run: run(lifecycle.Superseded), Successor: "2"}, {Run: run(lifecycle.Failed)}}}, want: resultFailed,
		},
		"a failure does not end the others' watching": {
			progress: protocol.Progress{Runs: []protocol.CommitRun{{Run: run(lifecycle.Failed)}, {Run: run(lifecycle.Running)}}}, want: resultFailed, moving: true,
		},
		"already deployed": {progress: protocol.Progress{Runs: []protocol.CommitRun{{Run: run(lifecycle.Succeeded), Earlier: true}}}, want: resultNothing},
		"pinned": {
			progress: protocol.Progress{Statuses: []protocol.CommitStatus{{Context: "stackrun/app/dev", State: lifecycle.StatusCancelled}}}, want: resultFailed,
		},
		"broken on its own branch":    {progress: protocol.Progress{Stacks: []protocol.Follower{{Heard: "c", Broken: true}}}, want: resultFailed},
		"broken by some other commit": {progress: protocol.Progress{Stacks: []protocol.Follower{{Heard: "d", Broken: true}}}, want: resultNothing},
	} {
		o := outcomeOf("c", c.progress)
		require.Equal(t, c.want, o.Result, name)
		require.Equal(t, c.moving, o.moving, name)
	}
}
