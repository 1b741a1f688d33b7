// Command stackrun is the CLI, and all of stackrun in local mode.
package main

import (
	"os"

	"github.com/stackrun/stackrun/internal/cli"
	"github.com/stackrun/stackrun/internal/cloudtrail"
	"github.com/stackrun/stackrun/internal/pulumi/courier"
)

func main() {
	courier.ServeIfCalled()
	cloudtrail.ServeIfCalled()
	os.Exit(cli.Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
