package process_test

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/launch/process"
	"github.com/stackrun/stackrun/internal/proc"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/harness"
)

func TestATaskIsStoppedOnlyWhenAllOfItIs(t *testing.T) {
	starts := filepath.Join(t.TempDir(), "starts")
	// One child keeps the mark, and the other only the session.
	script := "env -u " + protocol.EnvClaimCode + " sleep 600 & env -i sleep 600 & echo x >> " + starts + "; wait"
	task := launch.Task{Attempt: filepath.Base(filepath.Dir(filepath.Dir(starts))), Code: "code"}
	stopped := make(chan string, 2)
	newLauncher := func() *process.Launcher {
		return &process.Launcher{Command: []string{"sh", "-c", script}, Env: os.Environ(), Stopped: func(_, _, reason string) { stopped <- reason }}
	}
	first, restarted := newLauncher(), newLauncher()

	id, err := first.Start(t.Context(), task)
	require.NoError(t, err)
	var running []proc.Process
	harness.Eventually(t, "all three run", func() bool {
		running, _ = proc.Marked(protocol.Mark(id))
		_, err := os.Stat(starts)
		return len(running) == 3 && err == nil
	})
	for _, l := range []*process.Launcher{first, restarted} {
		again, err := l.Start(t.Context(), task)
		require.NoError(t, err)
		require.Equal(t, id, again)
	}
	status, err := restarted.Describe(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, launch.Alive, status.Phase)

	require.NoError(t, restarted.Stop(t.Context(), id, "test"))
	require.Contains(t, <-stopped+<-stopped, "signal: terminated")
	for _, p := range running {
		stat := harness.Shell{T: t}.Try("ps", "-o", "stat=", "-p", strconv.Itoa(p.PID)).Stdout
		require.Regexp(t, `^\s*(Z|$)`, stat, p.Name)
	}
	status, err = newLauncher().Describe(t.Context(), id)
	require.NoError(t, err)
	require.Equal(t, launch.Stopped, status.Phase)
	count, err := os.ReadFile(starts)
	require.NoError(t, err)
	require.Equal(t, "x\n", string(count))
}
