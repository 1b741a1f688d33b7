package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNoValueOfACommandLineIsRecorded(t *testing.T) {
	for line, want := range map[string]string{
		"config set key hunter --secret": "config set ...", "stack history": "stack history", "up --yes": "up ...",
		"import type name hunter": "import ...", "--cwd x config set k v": "... config set ...", "config --path a": "config ...", "stack": "stack",
	} {
		require.Equal(t, want, subcommand(strings.Fields(line)))
	}
}
