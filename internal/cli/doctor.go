package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/account"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

func (a *app) doctorCommand() *cobra.Command {
	var where installationFlags
	command := &cobra.Command{
		Use: "doctor", Short: "Check an installation, and say how to fix what is wrong", Args: arguments(0, 0),
		Long: "Check an installation's secrets, repositories and webhooks. For an installation on AWS, also use\n" +
			"your AWS credentials to check the state bucket, the runner images and the quotas of Fargate and\n" +
			"Lambda. Each problem comes with its fix, and the command exits with 1 if there is any.",
		Example: "  stackrun doctor\n  AWS_PROFILE=platform stackrun doctor --name stackrun --region eu-central-1",
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			findings, err := get[[]protocol.Finding](ctx, a, "/findings")
			if err != nil {
				findings = []protocol.Finding{protocol.Failed("api", "%v", err).Fix("Run `stackrun login`.")}
			} else {
				findings = slices.Insert(findings, 0, protocol.Passed("api", "%s accepts your token", a.connection.URL))
			}
			if a.connection == nil || !a.connection.local {
				findings = append(checkAccount(ctx, where.resolved()), findings...)
			}
			err = show(a, findings, func() {
				for _, f := range findings {
					a.print(state(f.Level), plainf("%*s %-12s %s", max(0, 8-len(f.Level)), "", f.Check, terminal.Line(f.Message)))
					if f.Remedy != "" {
						a.printf("%21s %s", "", f.Remedy)
					}
				}
			})
			if err == nil && slices.ContainsFunc(findings, func(f protocol.Finding) bool { return f.Level == protocol.LevelProblem }) {
				return errReported
			}
			return err
		},
	}
	where.flags(command)
	return command
}

func checkAccount(ctx context.Context, where installationFlags) []protocol.Finding {
	const skipped = "Fix that and run `stackrun doctor` again, to check the bucket, the images and the quotas."
	aws, err := account.Open(ctx, where.region)
	if err != nil {
		return []protocol.Finding{protocol.Failed("credentials", "%v", err).Fix(skipped)}
	}
	findings := []protocol.Finding{protocol.Passed("credentials", "you are %s, in %s", aws.Caller, aws.AWS.Region)}
	deployment, err := aws.Find(ctx, where.name)
	if err != nil {
		return append(findings, protocol.Failed("installation", "%v", err).Fix(skipped))
	}
	return append(findings, aws.Check(ctx, where.name, deployment)...)
}
