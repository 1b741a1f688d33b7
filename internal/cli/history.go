package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

func (a *app) deliveriesCommand() *cobra.Command {
	var before, sha string
	command := &cobra.Command{
		Use: "deliveries [REPOSITORY]", Short: "List recent webhook deliveries, and why each did or did not start a run", Args: arguments(0, 1),
		Long: "List the last 25 webhook deliveries from the Git host, newest first, and why each did or did not\n" +
			"start a run, with what has come of its runs. Use it when a push seems to have had no effect.\n" +
			"Deliveries are kept for 30 days.",
		Example: "  stackrun deliveries\n  stackrun deliveries acme/infra --commit 1a2b3c4 --json",
		RunE: func(command *cobra.Command, args []string) error {
			const size = 25
			list := listing{path: "/deliveries", query: []string{"repository", optionalArg(args, 0), "commit", sha}, before: before, limit: size, largestPage: size}
			deliveries, err := readAll[protocol.Delivery](command.Context(), a, list)
			if err != nil {
				return err
			}
			return show(a, deliveries, func() {
				if len(deliveries) == 0 && sha != "" {
					a.printf("No delivery of the last 30 days is known to have brought that commit.")
				} else if len(deliveries) == 0 {
					a.printf("No deliveries in the last 30 days. Check the webhooks with `stackrun doctor`.")
				}
				for _, d := range deliveries {
					a.printDelivery(d, sha != "")
				}
			})
		},
	}
	command.Flags().StringVar(&sha, "commit", "", "list only those that brought the commit with this `SHA`, with the stacks that did not run too; it needs REPOSITORY")
	command.Flags().StringVar(&before, "before", "", "list only the entries older than the one with this `ID`, to get the next page")
	return command
}

// printDelivery leaves out the stacks that did not run and are as Git asks, unless all is true.
func (a *app) printDelivery(d protocol.Delivery, all bool) {
	a.print(plainf("%s  %s  %s  ", d.ID, when(d.Received), cmp.Or(d.Repository, "-")), terminal.Bold.Of(terminal.Line(d.Subject)), plainf(": %s", terminal.Line(d.Reason)))
	if d.Message != "" {
		a.printf("  %s %s (%s)", commit(d.Commit), terminal.Line(d.Message), terminal.Line(d.Author))
	}
	for _, v := range d.Stacks {
		switch {
		case v.Outcome == "":
			a.printf("  %s: %s (run %s)", v.Stack, v.Reason, v.Run)
		case v.Outcome == protocol.OutcomeWaiting:
			a.printf("  %s: %s (%s %s waits: %s)", v.Stack, v.Reason, v.Operation, v.Run, terminal.Line(v.Detail))
		case v.Run != "":
			a.printf("  %s: %s (%s %s %s)", v.Stack, v.Reason, v.Operation, v.Run, protocol.Phrase(v.State))
		case all || v.Obstacle != "":
			a.printf("  %s did not run: %s", v.Stack, terminal.Line(v.Reason))
		}
	}
	if more := d.Runs + d.Idle - len(d.Stacks); more > 0 && (all || d.Runs > len(d.Stacks)) {
		a.printf("  The commit's page and `stackrun watch --json` list the other %s.", lifecycle.Count(more, "stack"))
	}
	for _, note := range d.Notes {
		a.printf("%s", indent(note))
	}
}
