package cli

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/protocol"
)

func (a *app) rollbackCommand() *cobra.Command {
	var yes bool
	var urgent emergency
	command := &cobra.Command{
		Use: "rollback STACK [RUN]", Short: "Redeploy an earlier run's commit and config, and keep the stack there", Args: arguments(1, 2),
		Long: "Redeploy the commit, config and inputs of an earlier run, with the current values of secrets.\n" +
			"Without RUN, go back to the deploy before the current one. The command shows the plan and asks you to\n" +
			"confirm it.\n\n" +
			"The rollback pins the stack: later commits are not deployed until you run\n" +
			"`stackrun unpin STACK`.",
		Example: "  stackrun rollback app/prod\n  stackrun rollback app/prod --yes --emergency --reason 'checkout is down'",
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx := command.Context()
			request := protocol.Rollback{Stack: args[0], Run: optionalArg(args, 1)}
			if request.Emergency, err = urgent.checked(); err != nil {
				return err
			}
			queued, err := send[protocol.Run](ctx, a, http.MethodPost, "/rollbacks", request)
			if err != nil {
				return err
			}
			run, planned, err := a.showPlan(ctx, queued.ID)
			if err != nil {
				return err
			}
			_, present := a.keyboard()
			canAnswer := planned && (yes || present)
			switch {
			case run.Waiting != "" && !canAnswer:
				err := show(a, run, func() { a.printRunLine(run.Run) })
				if err == nil && a.detailed {
					// 0 would say that there was nothing to change.
					return errReported
				}
				return err
			case !planned:
				return a.awaitRun(ctx, run.ID)
			default:
				return a.answerPlan(ctx, run, yes, "This rolls back and pins")
			}
		},
	}
	command.Flags().BoolVar(&yes, "yes", false, "approve the rollback's plan without asking for confirmation")
	a.detailedFlag(command)
	urgent.flags(command)
	return command
}

func (a *app) restoreCommand() *cobra.Command {
	var yes bool
	command := &cobra.Command{
		Use: "restore STACK [RUN]", Short: "Put a stack's Pulumi state back to what it was before a run", Args: arguments(1, 2),
		Long: "Put a stack's Pulumi state back to what it was before RUN, or by default before the last run\n" +
			"that wrote to it. No cloud resource is changed, so Pulumi stops tracking those that were created\n" +
			"since. The command lists them and asks you to confirm. Run a refresh afterwards.\n\n" +
			"To undo a deploy in the cloud as well, use `stackrun rollback`.",
		Example: "  stackrun restore app/prod\n  stackrun restore app/prod " + exampleRun + " --yes",
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			queued, err := send[protocol.Run](ctx, a, http.MethodPost, "/restorations", protocol.Restoration{Stack: args[0], Run: optionalArg(args, 1)})
			if err != nil {
				return err
			}
			run, planned, err := a.showPlan(ctx, queued.ID)
			if err != nil {
				return err
			} else if !planned {
				return a.awaitRun(ctx, run.ID)
			}
			return a.answerPlan(ctx, run, yes, "This replaces the state of")
		},
	}
	command.Flags().BoolVar(&yes, "yes", false, "restore without asking for confirmation")
	a.detailedFlag(command)
	return command
}
