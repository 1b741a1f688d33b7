package runners

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/test/golden"
)

// A basis that comes out differently after an upgrade would have every approved plan made again.
func TestABasisIsThatOfEachRelease(t *testing.T) {
	full := golden.Filled[protocol.Job]()
	full.SecretVersions = map[string]string{"a": "1", "b": "2"}
	encoded, err := json.Marshal([]string{basis(protocol.Job{}, nil), basis(full, map[string]string{"base/dev": "outputs"})})
	require.NoError(t, err)
	golden.Current(t, "basis.json", encoded)
	for path, released := range golden.Released(t, "basis.json") {
		require.JSONEq(t, string(released), string(encoded), path)
	}
}
