package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

func (a *app) historyCommand() *cobra.Command {
	var before string
	command := &cobra.Command{
		Use: "history STACK RESOURCE", Short: "List a resource's changes and drift, newest first", Args: arguments(2, 2),
		Long: "List each change of a resource with its diff, run, commit and approvers, and each drift that a check\n" +
			"has found in it. RESOURCE is its name, URN, cloud ID or ARN. One that has been deleted is known by\n" +
			"its name or URN. The list goes back as far as the runs' diffs are kept.",
		Example: "  stackrun history network/prod vpc\n  stackrun history network/prod sg-0a1b2c3d4e5f67890 --json",
		RunE: func(command *cobra.Command, args []string) error {
			history := protocol.ResourceHistory{Next: before}
			// A long time without a change makes empty pages.
			for first := true; first || (len(history.Changes) == 0 && history.Next != ""); first = false {
				var err error
				if history, err = get[protocol.ResourceHistory](command.Context(), a, "/resource-history", "stack", args[0], "resource", args[1], "before", history.Next); err != nil {
					return err
				}
			}
			return show(a, history, func() { a.printHistory(history, args[0]) })
		},
	}
	command.Flags().StringVar(&before, "before", "", "list only the changes of runs older than the one with this `ID`, to get the next page")
	return command
}

func (a *app) printHistory(history protocol.ResourceHistory, stack string) {
	if history.Resource != nil {
		a.printResource(*history.Resource)
	} else {
		a.printf("Stack %s has no such resource now.", stack)
	}
	for _, c := range history.Changes {
		a.print()
		a.print(terminal.Bold.Of(when(c.At)+"  "+c.Headline()), plainf("  run %s", c.Run))
		if !c.Drift {
			a.printf("  Commit %s", terminal.Line(commitLine(c.Deed)))
		}
		if len(c.Approvers) > 0 {
			a.printf("  Approved by %s", terminal.Line(strings.Join(c.Approvers, ", ")))
		}
		if c.Seen != nil {
			a.printf("  %s in a row found it, the last at %s", lifecycle.Count(c.Checks, "check"), when(*c.Seen))
		}
		a.printDiff(protocol.RunDetail{Diff: &change.Diff{Resources: []change.Resource{c.Change}}})
		if c.More > 0 {
			a.printf("      and %d more, which `stackrun show %s` prints", c.More, c.Run)
		}
	}
	switch {
	case history.Next != "":
		a.printf("\nFor older changes, add --before %s", history.Next)
	case history.Expired != nil:
		a.printf("\nThe diffs of runs up to %s have expired, so their changes are not listed.", when(*history.Expired))
	case len(history.Changes) == 0:
		a.printf("\nNo run has changed it.")
	}
}
