package cli

import (
	"net/http"
	"strings"

	"github.com/spf13/cobra"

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
