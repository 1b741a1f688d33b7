package job

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRemedies(t *testing.T) {
	// As Go says it, and as Git and npm do.
	for _, message := range []string{syscall.ENOSPC.Error(), "fatal: write error: No space left on device"} {
		require.Contains(t, withRemedy(message), "disk is full. Raise disk in the profile")
	}
	require.Equal(t, "something else", withRemedy("something else"))
}
