package cli

import (
	"cmp"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

func (a *app) deliveriesCommand() *cobra.Command {
	var before string
	command := &cobra.Command{
		Use: "deliveries [REPOSITORY]", Short: "List recent webhook deliveries, and why each did or did not start a run", Args: arguments(0, 1),
		Long: "List the last 25 webhook deliveries from the Git host, newest first, and why each did or did not\n" +
			"start a run. Use it when a push seems to have had no effect. Deliveries are kept for 30 days.",
		Example: "  stackrun deliveries\n  stackrun deliveries acme/infra --json",
		RunE: func(command *cobra.Command, args []string) error {
			deliveries, err := get[[]protocol.Delivery](command.Context(), a, "/deliveries", "repository", optionalArg(args, 0), "before", before)
			if err != nil {
				return err
			}
			return show(a, deliveries, func() {
				if len(deliveries) == 0 {
					a.printf("No deliveries in the last 30 days. Check the webhooks with `stackrun doctor`.")
				}
				for _, d := range deliveries {
					a.print(plainf("%s  %s  %s  ", d.ID, when(d.Received), cmp.Or(d.Repository, "-")), terminal.Bold.Of(terminal.Line(d.Subject)), plainf(": %s", terminal.Line(d.Reason)))
					for _, verdict := range d.Stacks {
						if verdict.Run != "" {
							a.printf("  %s: %s (run %s)", verdict.Stack, verdict.Reason, verdict.Run)
						}
					}
					for _, note := range d.Notes {
						a.printf("%s", indent(note))
					}
				}
			})
		},
	}
	command.Flags().StringVar(&before, "before", "", "list only the entries older than the one with this `ID`, to get the next page")
	return command
}

func (a *app) auditCommand() *cobra.Command {
	var before string
	var limit int
	command := &cobra.Command{
		Use: "audit [STACK]", Short: "List who did what, newest first", Args: arguments(0, 1),
		Long: "List the audit trail, newest first: who started, approved, rejected or cancelled a run, who\n" +
			"paused or resumed a stack, and how each run that wrote to a stack ended. Admins of all stacks\n" +
			"also see sign-ins, tokens and the names of secrets that were set.",
		Example: "  stackrun audit\n  stackrun audit network/prod --limit 500 --json",
		RunE: func(command *cobra.Command, args []string) error {
			acts, err := get[[]lifecycle.Act](command.Context(), a, "/audit", "stack", optionalArg(args, 0), "before", before, "limit", strconv.Itoa(limit))
			if err != nil {
				return err
			}
			return show(a, acts, func() {
				rows := [][]string{{"ID", "WHEN", "WHO", "WHAT", "STACK", "RUN", "DETAIL"}}
				for _, act := range acts {
					rows = append(rows, []string{act.ID, when(act.At), cmp.Or(act.By, "-"), act.Action, cmp.Or(act.Stack, "-"), cmp.Or(act.Run, "-"), act.Detail})
				}
				a.table(rows)
			})
		},
	}
	command.Flags().StringVar(&before, "before", "", "list only the entries older than the one with this `ID`, to get the next page")
	command.Flags().IntVar(&limit, "limit", 100, "how many entries to list at most, up to 500")
	return command
}
