package workspace

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestLiveOutputMasksWhatTheHookHasExportedSoFar(t *testing.T) {
	w := &Workspace{Attempt: attempt.New(nil, protocol.Job{}, t.TempDir(), nil)}
	output := w.newOutput()
	output.beforeWrite = w.maskExportsSoFar()
	env := []string{"PATH=" + os.Getenv("PATH"), "FILE=" + w.secretExports()}
	require.NoError(t, run(t.Context(), w.Dir, env, `echo TOKEN=minted-value >> "$FILE"; echo it is minted-value`, output))
	require.Equal(t, "it is [secret]", output.end())
}
