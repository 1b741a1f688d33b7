package cli

import (
	"context"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// maxStackArgs is as many stacks as an installation may have.
const maxStackArgs = 1000

func (a *app) pauseCommand() *cobra.Command {
	var reason string
	command := &cobra.Command{
		Use: "pause STACK...", Short: "Keep stacks from deploying until they are resumed", Args: arguments(1, maxStackArgs),
		Long: "Make every up and destroy of some stacks wait until `stackrun resume`, even in an emergency. Give\n" +
			"names or patterns. A deploy that has already begun finishes. Previews, refreshes, drift checks\n" +
			"and rollbacks still run.\n\n" +
			"A pause holds only the stacks that exist now. To hold later ones too, use `stackrun freeze`.",
		Example: "  stackrun pause app/prod --reason 'database migration'\n  stackrun pause 'app/*' db/prod",
		RunE: func(command *cobra.Command, args []string) error {
			return a.hold(command.Context(), "/pauses", args, protocol.Pause{Reason: reason}, nil, func(stack protocol.Stack) {
				a.printf("%s is paused. Later deploys wait for `stackrun resume %[1]s`.", stack.Name)
				a.printBegun(stack.Deploys)
			})
		},
	}
	command.Flags().StringVar(&reason, "reason", "", "why the stack is paused, which 'stackrun explain' shows to others")
	return command
}

func (a *app) resumeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "resume STACK...", Short: "Let paused stacks deploy again", Args: arguments(1, maxStackArgs),
		Long: "End the pause of some stacks, and say what will now deploy. Give names or patterns. A pin or a\n" +
			"freeze stays: `stackrun unpin` and `stackrun thaw` lift those.\n\n" +
			"If you name one stack, which was rolled back and has not been paused since, this lifts its pin.",
		Example: "  stackrun resume app/prod\n  stackrun resume 'app/*'",
		RunE: func(command *cobra.Command, args []string) error {
			paused := func(stack protocol.Stack) bool { return stack.Paused }
			return a.hold(command.Context(), "/resumptions", args, protocol.Pause{KeepPin: !oneStack(args)}, paused, a.printLifted)
		},
	}
}

func (a *app) unpinCommand() *cobra.Command {
	return &cobra.Command{
		Use: "unpin STACK", Short: "Let a stack follow Git again after a rollback or a hotfix", Args: arguments(1, 1),
		Long: "Lift the pin that a rollback or a hotfix has put on a stack, and say what will now deploy. The\n" +
			"stack goes to its latest commit and inputs, so make sure that those have the fix. A pause or a\n" +
			"freeze stays.",
		Example: "  stackrun unpin app/prod",
		RunE: func(command *cobra.Command, args []string) error {
			stack, err := send[protocol.Stack](command.Context(), a, http.MethodPost, "/unpinnings", protocol.Pause{Stack: args[0]})
			if err != nil {
				return err
			}
			return show(a, stack, func() { a.printLifted(stack) })
		},
	}
}

func oneStack(args []string) bool { return len(args) == 1 && !config.IsPattern(args[0]) }

// held is what has come of putting or lifting a hold on several stacks.
type held struct {
	Stacks  []protocol.Stack `json:"stacks"`
	Refused []refusedAnswer  `json:"refused"`
}

// hold sends a request about each of some stacks, or about those of several that it concerns.
// One that is refused does not stop the others, since this is what people do in an incident.
func (a *app) hold(ctx context.Context, path string, args []string, request protocol.Pause, concerns func(protocol.Stack) bool, say func(protocol.Stack)) error {
	post := func(name string) (protocol.Stack, error) {
		request.Stack = name
		return send[protocol.Stack](ctx, a, http.MethodPost, path, request)
	}
	if oneStack(args) {
		stack, err := post(args[0])
		if err != nil {
			return err
		}
		return show(a, stack, func() { say(stack) })
	}
	stacks, err := a.resolveStacks(ctx, args)
	if err != nil {
		return err
	}
	if concerns != nil {
		stacks = slices.DeleteFunc(stacks, func(stack protocol.Stack) bool { return !concerns(stack) })
	}
	result := held{[]protocol.Stack{}, []refusedAnswer{}}
	for _, stack := range stacks {
		changed, err := post(stack.Name)
		if err != nil {
			a.warn("%s: %v", stack.Name, err)
			result.Refused = append(result.Refused, refusedAnswer{Stack: stack.Name, Error: err.Error(), Status: statusOf(err)})
			continue
		}
		result.Stacks = append(result.Stacks, changed)
	}
	err = show(a, result, func() {
		for _, stack := range result.Stacks {
			say(stack)
		}
		if len(stacks) == 0 {
			a.printf("None of those stacks is paused.")
		}
	})
	if err == nil && len(result.Refused) > 0 {
		return errReported
	}
	return err
}

// printLifted says what still holds a stack, and what it will deploy.
func (a *app) printLifted(stack protocol.Stack) {
	if !stack.Paused && stack.Pin == nil && stack.Frozen == nil {
		a.printf("%s follows %s.", stack.Name, stack.Follows)
	}
	if stack.Paused {
		a.printf("%s is still paused, until `stackrun resume %[1]s`.", stack.Name)
	}
	if stack.Pin != nil {
		a.printf("%s is still %s. `stackrun unpin %[1]s` deploys its latest commit.", stack.Name, stack.Pin.Text)
	}
	if stack.Frozen != nil {
		a.printf("%s is still frozen, until `%s`. %s", stack.Name, stack.Frozen.Thaw(), stack.Frozen)
	}
	a.printDeploys(stack.Deploys)
}

// printDeploys says what each of some open deploys will put in place, and what it waits for.
func (a *app) printDeploys(runs []protocol.Run) {
	if len(runs) == 0 {
		a.printf("  Nothing is waiting to deploy.")
	}
	for _, run := range runs {
		what := "destroys it"
		if run.Operation == lifecycle.Up {
			what = "deploys " + cargo(run)
		}
		a.printf("  %s: run %s %s. It %s.", run.Stack, run.ID, what, standing(run))
	}
}

// printBegun names the deploys that a new hold has come too late for.
func (a *app) printBegun(runs []protocol.Run) {
	for _, run := range runs {
		if run.State.Active() {
			a.printf("  %s: run %s has already begun, and goes on unless you run `stackrun cancel %[2]s`.", run.Stack, run.ID)
		}
	}
}

// cargo names a run's commit and inputs.
func cargo(run protocol.Run) string {
	if len(run.Inputs) == 0 {
		return "commit " + commit(run.Commit)
	}
	return "commit " + commit(run.Commit) + " with " + lifecycle.SpellValues(run.Inputs)
}
