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
		Long: "Make every up and destroy of a stack wait until `stackrun resume STACK`. A deploy that has\n" +
			"already begun finishes. Previews, refreshes, drift checks and rollbacks still run.",
		Example: "  stackrun pause app/prod --reason 'database migration'",
		RunE: func(command *cobra.Command, args []string) error {
			stack, err := send[protocol.Stack](command.Context(), a, http.MethodPost, "/pauses", protocol.Pause{Stack: args[0], Reason: reason})
			if err != nil {
				return err
			}
			return show(a, stack, func() {
				a.printf("%s is paused. A deploy that has begun will finish; later ones wait for `stackrun resume %[1]s`.", stack.Name)
			})
		},
	}
	command.Flags().StringVar(&reason, "reason", "", "why the stack is paused, which 'stackrun explain' shows to others")
	return command
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "resume STACK", Short: "Let a paused or rolled-back stack deploy again", Args: arguments(1, 1),
		Long: "Let a stack deploy again after `stackrun pause` or `stackrun rollback`. It then deploys the\n" +
			"latest commit that it follows, if that changes anything.\n\n" +
			"If the stack is both paused and pinned by a rollback, the first resume lifts only the pause. Run\n" +
			"it again to lift the pin.",
		Example: "  stackrun resume app/prod",
		RunE: func(command *cobra.Command, args []string) error {
			stack, err := send[protocol.Stack](command.Context(), a, http.MethodPost, "/resumptions", protocol.Pause{Stack: args[0]})
			if err != nil {
				return err
			}
			return show(a, stack, func() {
				if stack.Pinned {
					a.printf("%s is no longer paused, but a rollback still pins it. Run `stackrun resume %[1]s` again to deploy its latest commit.", stack.Name)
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
	command.Flags().BoolVar(&e.declared, "emergency", false, "run first, without waiting for windows, promoteFrom or dependsOn; approval still applies (needs --reason)")
	command.Flags().StringVar(&e.reason, "reason", "", "why this is an emergency, for the audit trail and every notification channel")
}

func (e emergency) checked() (string, error) {
	reason := strings.TrimSpace(e.reason)
	if e.declared != (reason != "") {
		return "", usage("--emergency and --reason go together, since an emergency is recorded with its reason; give both or neither")
	}
	return reason, nil
}

func (a *app) rollbackCommand() *cobra.Command {
	var yes bool
	var urgent emergency
	command := &cobra.Command{
		Use: "rollback STACK [RUN]", Short: "Redeploy an earlier run's commit and config, and keep the stack there", Args: arguments(1, 2),
		Long: "Redeploy the commit and config of an earlier run, with the current values of secrets. Without\n" +
			"RUN, go back to the deploy before the current one. The command shows the plan and asks you to\n" +
			"confirm it.\n\n" +
			"The rollback pins the stack: later commits are not deployed until you run\n" +
			"`stackrun resume STACK`.",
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
				return show(a, run, func() { a.printRunLine(run.Run) })
			case !planned:
				return a.awaitRun(ctx, run.ID)
			default:
				return a.answerPlan(ctx, run, yes, "This rolls back and pins")
			}
		},
	}
	command.Flags().BoolVar(&yes, "yes", false, "approve the rollback's plan without asking for confirmation")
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
		declined = a.confirm(what, run.Stack)
		if declined != nil {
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
