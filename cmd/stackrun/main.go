// Command stackrun is the CLI, and all of stackrun in local mode.
package main

import (
	"os"

	"github.com/stackrun/stackrun/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) }
