package plan

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAPlanOpensOnlyForItsProfileAndAttempt(t *testing.T) {
	sealed, err := seal("passphrase", "run-1", []byte("a plan"))
	require.NoError(t, err)
	plan, err := unseal("passphrase", "run-1", sealed)
	require.NoError(t, err)
	require.Equal(t, "a plan", string(plan))
	for _, wrong := range [][2]string{{"another", "run-1"}, {"passphrase", "run-2"}} {
		_, err = unseal(wrong[0], wrong[1], sealed)
		require.ErrorContains(t, err, "authentication failed")
	}
}
