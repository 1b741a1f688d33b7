package cli

import (
	"net/http"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (a *app) cancelCommand() *cobra.Command {
	return a.actionCommand("cancel", "Cancel a run, letting the resource operations in progress finish",
		"Cancel a run. One that is waiting ends at once. One that is running first finishes the resource\n"+
			"operations that Pulumi has begun, so that the state stays correct. Changes that it has already\n"+
			"made are not undone.")
}

func (a *app) approveCommand() *cobra.Command {
	return a.actionCommand("approve", "Approve the plan of a run that is awaiting approval",
		"Approve the plan of a run that is awaiting approval. Read the plan first with\n"+
			"`stackrun show RUN`. The run applies it once it has as many approvals as the stack's approvers\n"+
			"setting asks for.")
}

func (a *app) rejectCommand() *cobra.Command {
	return a.actionCommand("reject", "Reject the plan of a run that is awaiting approval",
		"Reject the plan of a run that is awaiting approval. The run ends without applying the plan.")
}

// actionCommand returns a command that does something to a run.
func (a *app) actionCommand(verb, short, long string) *cobra.Command {
	var plan int
	command := &cobra.Command{
		Use: verb + " RUN", Short: short, Long: long, Args: arguments(1, 1),
		Example: "  stackrun " + verb + " " + exampleRun,
		RunE: func(command *cobra.Command, args []string) error {
			path := runPath(args[0]) + "/" + verb
			if plan != 0 {
				path += "?plan=" + strconv.Itoa(plan)
			}
			run, err := send[protocol.Run](command.Context(), a, http.MethodPost, path, protocol.None{})
			if err != nil {
				return err
			}
			return show(a, run, func() {
				switch {
				case run.State == lifecycle.Running && verb == "cancel":
					a.printf("Run %s will stop once the resource operations in progress have finished.", run.ID)
				case run.Waiting != "":
					a.printf("Run %s is %s: %s.", run.ID, run.State, run.Waiting)
				default:
					a.printf("Run %s is %s.", run.ID, run.State)
				}
			})
		},
	}
	if verb != "cancel" {
		command.Example += "\n" + command.Example + " --plan 2"
		command.Flags().IntVar(&plan, "plan", 0, "act only if the run is still waiting with the plan of this `NUMBER`, so that you never answer a plan that you have not read")
	}
	return command
}
