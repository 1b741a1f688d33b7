package cli

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// followRun copies a run's log until the run ends or needs a person, and returns the
// run. The retry of one that crashed counts in its place.
func (a *app) followRun(ctx context.Context, log io.Writer, id string) (protocol.RunDetail, error) {
	for {
		if err := a.copyLog(ctx, log, id, true); err != nil {
			return protocol.RunDetail{}, err
		}
		run, err := keepGetting[protocol.RunDetail](ctx, a, runPath(id))
		if err != nil || run.RetriedBy == "" {
			return run, err
		}
		a.warn("Run %s crashed, and run %s tries again.", id, run.RetriedBy)
		id = run.RetriedBy
	}
}

func (a *app) awaitRun(ctx context.Context, id string) error {
	run, err := a.followRun(ctx, a.text(), id)
	if err != nil {
		return err
	}
	if err := show(a, run, func() { a.printRunLine(run.Run) }); err != nil {
		return err
	}
	if run.State != lifecycle.Succeeded {
		return errReported
	}
	return a.detailedExit(ctx, run.Run)
}

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	command := &cobra.Command{
		Use: "logs RUN", Short: "Print a run's log", Args: arguments(1, 1),
		Long:    "Print the output of a run's Pulumi commands, installs and hooks, with secrets masked.",
		Example: "  stackrun logs " + exampleRun + "\n  stackrun logs -f " + exampleRun,
		RunE: func(command *cobra.Command, args []string) error {
			if !a.json {
				return a.copyLog(command.Context(), a.out, args[0], follow)
			}
			var text strings.Builder
			if err := a.copyLog(command.Context(), &text, args[0], follow); err != nil {
				return err
			}
			return show(a, struct {
				Text string `json:"text"`
			}{text.String()}, nil)
		},
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the run ends or has to wait for a person")
	return command
}

func (a *app) copyLog(ctx context.Context, w io.Writer, run string, follow bool) error {
	var poll poller
	read := get[protocol.LogPage]
	for cursor, empty := "", true; ; read = keepGetting[protocol.LogPage] {
		page, err := read(ctx, a, runPath(run)+"/log", "cursor", cursor)
		if err != nil {
			return err
		}
		if _, err := io.WriteString(w, terminal.Text(page.Text)); err != nil {
			return err
		}
		cursor = page.Cursor
		empty = empty && page.Text == ""
		switch {
		case page.More:
		case follow && !page.Done:
			poll.wait()
		case empty:
			a.warn("Run %s has no log. To see its state, run `stackrun show %[1]s`.", run)
			return nil
		default:
			return nil
		}
	}
}

func (a *app) waitCommand() *cobra.Command {
	var timeout time.Duration
	command := &cobra.Command{
		Use: "wait", Short: "Wait until stackrun has finished all that it can do without a person", Args: arguments(0, 0),
		Long: "Wait until stackrun has handled every push and finished every run that can continue without a\n" +
			"person. It exits with 0 even if runs failed, and with 1 if --timeout passes. To get the result\n" +
			"of one commit, use `stackrun watch`.",
		Example: "  git push && stackrun wait --timeout 10m && stackrun stacks",
		RunE: func(command *cobra.Command, _ []string) error {
			deadline := time.Now().Add(timeout)
			read := get[protocol.Activity]
			for poll := (poller{}); ; poll.wait() {
				activity, err := read(command.Context(), a, "/activity")
				read = keepGetting[protocol.Activity]
				if err != nil {
					return err
				}
				if len(activity.Pending) == 0 {
					return show(a, activity, func() {})
				}
				if !time.Now().Before(deadline) {
					a.warn("Still going on after %s:\n%s", timeout, indent(strings.Join(activity.Pending, "\n")))
					_ = show(a, activity, func() {})
					return errReported
				}
			}
		},
	}
	command.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait before giving up")
	return command
}

// poller paces a loop: quickly at first, and once a second in the end.
type poller struct{ pause time.Duration }

func (p *poller) wait() {
	p.pause = min(max(p.pause*5/4, 50*time.Millisecond), time.Second)
	time.Sleep(p.pause)
}
