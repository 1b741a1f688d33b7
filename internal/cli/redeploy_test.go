package cli

import (
	"encoding/json"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/protocol"
)

func TestSecretsThatCannotBeReadDoNotPassForCurrent(t *testing.T) {
	serveCalls(t, func(w http.ResponseWriter, _ *http.Request, _ string, _ int) {
		_ = json.NewEncoder(w).Encode([]protocol.Stack{{Name: "a/dev"}, {Name: "a/prod", Unchecked: true}})
	})
	code, text := runCLI(t, "redeploy", "--stale")
	require.Equal(t, exitFailed, code)
	require.Contains(t, text, "the secrets of a/prod cannot be read")
	_, text = runCLI(t, "stacks")
	require.Contains(t, text, "Secrets not checked: a/prod")
}
