package cli

import (
	"net/http"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (a *app) backfillCommand() *cobra.Command {
	return &cobra.Command{
		Use: "backfill [STACK]", Short: "Take the inventories that find and compare lack, with no deploy", Args: arguments(0, 1),
		Long: "Start an inventory run of each stack whose inventory is missing or behind, as after an upgrade. Such\n" +
			"a run only reads the state: it installs nothing, runs no program and calls no provider.\n\n" +
			"STACK can be a pattern. The default is all the stacks of which you are an operator.",
		Example: "  stackrun backfill && stackrun wait",
		RunE: func(command *cobra.Command, args []string) error {
			all, err := protocol.BackfillAll(optionalArg(args, 0), func(request protocol.NewBackfill) (protocol.Backfill, error) {
				return send[protocol.Backfill](command.Context(), a, http.MethodPost, "/backfills", request)
			})
			if err != nil {
				return err
			}
			err = show(a, all, func() {
				if len(all.Runs) > 0 {
					a.printf("Queued %s. `stackrun runs --operation inventory` lists them.", lifecycle.Count(len(all.Runs), "inventory run"))
				} else if len(all.Refused) == 0 {
					a.printf("Each stack has its inventory, or a run that is taking it.")
				}
				for _, why := range all.Refused {
					a.printf("Not started: %s", why)
				}
			})
			if err == nil && len(all.Refused) > 0 {
				return errReported
			}
			return err
		},
	}
}
