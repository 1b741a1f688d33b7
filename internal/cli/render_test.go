package cli

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestADiffSaysThatItsPropertiesAreLeftOut(t *testing.T) {
	for _, trimmed := range []bool{false, true} {
		serveCalls(t, func(w http.ResponseWriter, _ *http.Request, _ string, _ int) {
			_ = json.NewEncoder(w).Encode(protocol.RunDetail{Diff: &change.Diff{Trimmed: trimmed}})
		})
		code, text := runCLI(t, "show", exampleRun)
		require.Zero(t, code, text)
		require.Equal(t, trimmed, strings.Contains(text, "properties were too large to store"), text)
	}
}
