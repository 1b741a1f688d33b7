package cli

import (
	"context"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (a *app) pauseCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use: "pause STACK", Short: "Keep a stack from deploying until it is resumed", Args: arguments(1, 1),
		Example: "  stackrun pause app/prod --reason 'database migration'",
		RunE: func(command *cobra.Command, args []string) error {
			stack, err := send[protocol.Stack](command.Context(), a, http.MethodPost, "/pauses", protocol.Pause{Stack: args[0], Reason: reason})
			if err != nil {
				return err
			}
			return show(a, stack, func() {
				a.printf("%s is paused. A deploy that has begun goes on; others wait for `stackrun resume %[1]s`.", stack.Name)
			})
		},
	}
	command.Flags().StringVar(&reason, "reason", "", "why; explain shows it")
	return command
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "resume STACK", Short: "Lift a pause, or else a rollback's pin, and deploy the stack's head", Args: arguments(1, 1),
		Example: "  stackrun resume app/prod",
		RunE: func(command *cobra.Command, args []string) error {
			stack, err := send[protocol.Stack](command.Context(), a, http.MethodPost, "/resumptions", protocol.Pause{Stack: args[0]})
			if err != nil {
				return err
			}
			return show(a, stack, func() {
				if stack.Pinned {
					a.printf("%s is no longer paused, but a rollback still pins it. Another `stackrun resume %[1]s` deploys its head.", stack.Name)
				} else {
					a.printf("%s follows %s.", stack.Name, stack.Follows)
				}
				if len(stack.OpenRuns) > 0 {
					a.printf("Open runs: %s.", strings.Join(stack.OpenRuns, " "))
				}
			})
		},
	}
}

// emergency is the pair of flags that lets a run pass what would make it wait.
type emergency struct {
	declared bool
	reason   string
}

func (e *emergency) flags(command *cobra.Command) {
	command.Flags().BoolVar(&e.declared, "emergency", false, "go first, past windows, promotion and upstream stacks, but not past approval")
	command.Flags().StringVar(&e.reason, "reason", "", "why it is an emergency; it is recorded and notified")
}

func (e emergency) checked() (string, error) {
	reason := strings.TrimSpace(e.reason)
	if e.declared != (reason != "") {
		return "", usage("--emergency and --reason go together; give both or neither")
	}
	return reason, nil
}

func (a *app) rollbackCommand() *cobra.Command {
	var yes bool
	var urgent emergency
	command := &cobra.Command{
		Use: "rollback STACK [RUN]", Short: "Redeploy an earlier run's commit and config, and pin the stack", Args: arguments(1, 2),
		Long: "Redeploy the commit and config of an earlier run, by default the one before what is deployed.\n" +
			"The plan is shown first. Later commits are not deployed until the stack is resumed.",
		Example: "  stackrun rollback app/prod\n  stackrun rollback app/prod --yes --emergency --reason 'checkout is down'",
		RunE: func(command *cobra.Command, args []string) (err error) {
			ctx, request := command.Context(), protocol.Rollback{Stack: args[0], Run: optional(args, 1)}
			if request.Emergency, err = urgent.checked(); err != nil {
				return err
			}
			queued, err := send[protocol.Run](ctx, a, http.MethodPost, "/rollbacks", request)
			if err != nil {
				return err
			}
			run, planned, err := a.showPlan(ctx, queued.ID)
			if _, present := a.keyboard(); err != nil {
				return err
			} else if run.Waiting != "" && (!planned || (!yes && !present)) {
				return show(a, run, func() { a.printRunLine(run.Run) })
			} else if !planned {
				return a.awaitRun(ctx, run.ID)
			}
			return a.answerPlan(ctx, run, yes, "This rolls back and pins")
		},
	}
	command.Flags().BoolVar(&yes, "yes", false, "approve the plan without asking")
	urgent.flags(command)
	return command
}

// showPlan waits for a run to plan, and prints the plan if it awaits approval.
func (a *app) showPlan(ctx context.Context, id string) (run protocol.RunDetail, planned bool, err error) {
	run, err = a.followRun(ctx, io.Discard, id)
	if err != nil || run.State != lifecycle.AwaitingApproval || run.Diff == nil {
		return run, false, err
	}
	// It goes where a person sees it, also when the result is JSON.
	listing := &app{out: a.err}
	listing.printf("%s, at commit %s: %s.", run.Reason, commit(run.Commit), strings.Split(run.Waiting, ";")[0])
	listing.printDiff(run)
	return run, true, nil
}

// answerPlan approves the plan that was shown if the person agrees, and otherwise rejects it.
func (a *app) answerPlan(ctx context.Context, run protocol.RunDetail, yes bool, what string) error {
	var declined error
	answer := "approve"
	if !yes {
		if declined = a.confirm(what, run.Stack); declined != nil {
			answer = "reject"
		}
	}
	_, err := send[protocol.Run](ctx, a, http.MethodPost, runPath(run.ID)+"/"+answer+"?plan="+strconv.Itoa(run.Plan), protocol.None{})
	switch {
	case declined != nil:
		return declined
	case err != nil:
		return err
	default:
		return a.awaitRun(ctx, run.ID)
	}
}
