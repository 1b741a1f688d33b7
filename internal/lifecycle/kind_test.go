package lifecycle

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

// The rest of the package relies on these, so a new row has to keep them.
func TestEachKindHangsTogether(t *testing.T) {
	for key, k := range kinds {
		require.NotNil(t, k.again, key)
		require.Equal(t, key.operation.Writes(), k.Writes, "%v: a runner goes by the operation alone", key)
		require.False(t, (k.Deploys || k.Repairs) && !k.Writes, "%v: a change needs the slot", key)
		require.False(t, (k.Delivers || k.Apart() || k.TearsDown) && !k.Deploys, key)
		require.True(t, !k.Deploys || slices.Contains(k.Gates, GateAttention), "%v: an interrupted create would be made twice", key)
		require.True(t, !k.Apart() || !slices.Contains(k.Gates, GatePromotion), "%v: what was deployed needs no new proof", key)
	}
}
