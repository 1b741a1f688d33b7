package cli

import (
	"io"

	"github.com/spf13/cobra"
)

// Tree returns the commands with their help texts and flags, for the manual's reference
// to describe. Use [Main] to run one.
func Tree() *cobra.Command { return (&app{out: io.Discard, err: io.Discard}).root() }
