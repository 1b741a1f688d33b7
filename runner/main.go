// Command runner is the entry point of a Fargate task: it carries out an attempt, and
// any that the task is then kept warm for.
package main

import (
	"log/slog"
	"os"

	"github.com/stackrun/stackrun/internal/cloudtrail"
	"github.com/stackrun/stackrun/internal/identity/eks"
	"github.com/stackrun/stackrun/internal/job"
	"github.com/stackrun/stackrun/internal/pulumi/courier"
)

func main() {
	if len(os.Args) > 1 && os.Args[1] == eks.Command {
		os.Exit(eks.Main(os.Args[2:], os.Stdout, os.Stderr))
	}
	courier.ServeIfCalled()
	cloudtrail.ServeIfCalled()
	if err := job.Main(); err != nil {
		slog.Error("the runner gave up", "error", err)
		os.Exit(1)
	}
}
