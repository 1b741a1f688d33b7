package cli

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (a *app) freezeCommand() *cobra.Command {
	var reason, until string
	command := &cobra.Command{
		Use: "freeze PATTERN", Short: "Hold the deploys of all matching stacks, also of those added later", Args: arguments(1, 1),
		Long: "Make every up and destroy of the stacks that match PATTERN wait, until `stackrun thaw` or the time\n" +
			"in --until. Rollbacks and runs with --emergency still deploy, and release nothing else. A deploy\n" +
			"that has already begun finishes.\n\n" +
			"In a pattern, * stops at a slash and ** matches every stack. Put it in quotes. Freezing the same\n" +
			"pattern again changes the reason and the end, but cannot shorten someone else's freeze.",
		Example: "  stackrun freeze '*/prod' --reason 'checkout incident'\n  stackrun freeze '**' --reason 'year end' --until 2027-01-04",
		RunE: func(command *cobra.Command, args []string) (err error) {
			request := protocol.NewFreeze{Pattern: args[0], Reason: strings.TrimSpace(reason)}
			if request.Reason == "" {
				return usage("a freeze needs a reason, which everyone whose deploy waits will read; add --reason")
			}
			if command.Flags().Changed("until") {
				if request.Until, err = parseUntil(until, time.Now()); err != nil {
					return err
				}
			}
			freeze, err := send[protocol.Freeze](command.Context(), a, http.MethodPost, "/freezes", request)
			if err != nil {
				return err
			}
			if len(freeze.Stacks) == 0 {
				a.warn("No stack matches %s now, so nothing is held yet. If that is a slip, run `%s`.", freeze.Pattern, freeze.Thaw())
			}
			return show(a, freeze, func() {
				a.printf("%s is frozen until %s. It matches %s.", freeze.Pattern, freezeEnd(freeze.Freeze), stackList(freeze.Stacks))
				a.printBegun(freeze.Deploys)
			})
		},
	}
	command.Flags().StringVar(&reason, "reason", "", "why the stacks are frozen, for the statuses, the pages and the notifications (required)")
	command.Flags().StringVar(&until, "until", "", "end the freeze at this `TIME`: a duration such as 2h or 3d, a local time such as '2027-01-04 09:00', or RFC 3339")
	return command
}

func parseUntil(text string, now time.Time) (time.Time, error) {
	if lasts, err := config.ParseDuration(text); err == nil {
		return now.Add(lasts), nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04", "2006-01-02 15:04", time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, now.Location()); err == nil {
			return at, nil
		}
	}
	return time.Time{}, usage("--until is %q; write a duration such as 2h or 3d, a date such as 2027-01-04, or a time such as '2027-01-04 09:00'", text)
}

func freezeEnd(freeze lifecycle.Freeze) string {
	if freeze.Until.IsZero() {
		return "`" + freeze.Thaw() + "`"
	}
	return lifecycle.Moment(freeze.Until)
}

// stackList names some stacks, or the first of many.
func stackList(names []string) string {
	const most = 20
	switch {
	case len(names) == 0:
		return "no stack"
	case len(names) > most:
		return strings.Join(names[:most], ", ") + " and " + strconv.Itoa(len(names)-most) + " more"
	default:
		return strings.Join(names, ", ")
	}
}

func (a *app) thawCommand() *cobra.Command {
	return &cobra.Command{
		Use: "thaw PATTERN", Short: "Lift a freeze, and say what will now deploy", Args: arguments(1, 1),
		Long: "Lift the freeze that has this pattern, and say what will now deploy. Pauses, pins and other\n" +
			"freezes stay. To see beforehand what is waiting, run `stackrun runs --state queued`.",
		Example: "  stackrun thaw '*/prod'",
		RunE: func(command *cobra.Command, args []string) error {
			freeze, err := send[protocol.Freeze](command.Context(), a, http.MethodPost, "/thaws", protocol.Thaw{Pattern: args[0]})
			if err != nil {
				return err
			}
			return show(a, freeze, func() {
				a.printf("The freeze of %s is over.", freeze.Pattern)
				a.printDeploys(freeze.Deploys)
			})
		},
	}
}

func (a *app) freezesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "freezes", Short: "List the freezes", Args: arguments(0, 0),
		Long:    "List the freezes that are in force, with who began each, why, and how many stacks it holds now.",
		Example: "  stackrun freezes",
		RunE: func(command *cobra.Command, _ []string) error {
			freezes, err := get[[]protocol.Freeze](command.Context(), a, "/freezes")
			if err != nil {
				return err
			}
			return show(a, freezes, func() { a.printFreezes(freezes) })
		},
	}
}

func (a *app) printFreezes(freezes []protocol.Freeze) {
	if len(freezes) == 0 {
		a.printf("Nothing is frozen.")
		return
	}
	rows := [][]string{{"PATTERN", "STACKS", "BY", "SINCE", "UNTIL", "REASON"}}
	for _, f := range freezes {
		until := "-"
		if !f.Until.IsZero() {
			until = when(f.Until)
		}
		rows = append(rows, []string{f.Pattern, strconv.Itoa(len(f.Stacks)), f.By, when(f.At), until, f.Reason})
	}
	a.table(rows)
}
