package cli

import (
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (a *app) redeployCommand() *cobra.Command {
	var stale bool
	var urgent emergency
	command := &cobra.Command{
		Use: "redeploy [STACK...]", Short: "Deploy the code that stacks already run again, with today's secrets", Args: arguments(0, maxStackArgs),
		Long: "Deploy some stacks again with the commit and inputs that they already have, so that they get the\n" +
			"current values of their secrets. Give names or patterns, or --stale. A pinned stack stays pinned,\n" +
			"and commits that are waiting keep waiting.\n\n" +
			"The runs go in the order of dependsOn and promoteFrom, under each stack's approval rule.",
		Example: "  stackrun redeploy --stale\n  stackrun redeploy db/prod app/prod --emergency --reason 'the password leaked'",
		RunE: func(command *cobra.Command, args []string) (err error) {
			var request protocol.Redeployment
			if request.Emergency, err = urgent.checked(); err != nil {
				return err
			}
			if len(args) == 0 && !stale {
				return usage("no stack is named; give names or patterns, or --stale for all that have an old secret")
			} else if len(args) == 0 {
				args = []string{config.AllStacks}
			}
			stacks, err := a.resolveStacks(command.Context(), args)
			if err != nil {
				return err
			}
			for _, stack := range stacks {
				if stale && stack.Unchecked {
					return fmt.Errorf("the secrets of %s cannot be read just now, so it may have an old one; try again, or name the stacks without --stale", stack.Name)
				}
				if !stale || len(stack.StaleSecrets) > 0 {
					request.Stacks = append(request.Stacks, stack.Name)
				}
			}
			if len(request.Stacks) == 0 {
				return show(a, protocol.Redeployed{}, func() { a.printf("None of those stacks has an old secret.") })
			}
			done, err := send[protocol.Redeployed](command.Context(), a, http.MethodPost, "/redeployments", request)
			if err != nil {
				return err
			}
			return failIfRefused(done, show(a, done, func() { a.printRedeployed(done) }))
		},
	}
	command.Flags().BoolVar(&stale, "stale", false, "choose only the stacks that were deployed with an old version of a secret")
	urgent.flags(command)
	return command
}

func (a *app) printRedeployed(done protocol.Redeployed) {
	if len(done.Runs) > 0 {
		a.printDeploys(done.Runs)
	}
	for _, reason := range done.Refused {
		a.warn("Not queued: %s.", reason)
	}
}

// failIfRefused keeps a script from taking a rotation for done while a stack still has the old value.
func failIfRefused(done protocol.Redeployed, err error) error {
	if err == nil && len(done.Refused) > 0 {
		return errReported
	}
	return err
}
