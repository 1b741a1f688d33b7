package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// hotfix is the flags that make an up a hotfix.
type hotfix struct {
	rev   string
	pairs []string
}

func (h *hotfix) flags(command *cobra.Command) {
	command.Flags().StringVar(&h.rev, "commit", "", "deploy this `REV`, a branch, tag or SHA that the stack's profile allows, and pin the stack (only for up)")
	command.Flags().StringArrayVar(&h.pairs, "set", nil, "deploy with this `KEY=VALUE` for an input, and pin the stack; can be repeated (only for up)")
}

func (h hotfix) addTo(command *cobra.Command, request *protocol.NewRun) error {
	request.Commit = strings.TrimSpace(h.rev)
	// A script's unset variable must not turn a hotfix into a deploy of the whole branch.
	if command.Flags().Changed("commit") && request.Commit == "" {
		return usage("--commit is empty; give a branch, a tag or a SHA")
	}
	if len(h.pairs) == 0 {
		return nil
	}
	change, err := inputChange(request.Stack, h.pairs, nil)
	request.Set = change.Values
	return err
}

// awaitGit waits until a new run has heard what it needs of Git, and says what it carries.
func (a *app) awaitGit(ctx context.Context, run protocol.Run) (protocol.Run, error) {
	asking := func() bool {
		return !run.State.Final() && (run.Commit == "" || (run.Unpromoted != nil && !run.Unpromoted.Asked.IsZero()))
	}
	for poll := (poller{}); asking(); {
		poll.wait()
		detail, err := keepGetting[protocol.RunDetail](ctx, a, runPath(run.ID), "brief", "true")
		if err != nil {
			return run, fmt.Errorf("run %s is queued, but cannot be followed: %w", run.ID, err)
		}
		run = detail.Run
	}
	aside := &app{out: a.err}
	if run.Purpose == lifecycle.Hotfix && run.Commit != "" {
		aside.printf("The hotfix deploys %s.", cargo(run))
	}
	aside.printUnpromoted(run)
	return run, nil
}

func (a *app) printUnpromoted(run protocol.Run) {
	u := run.Unpromoted
	if u == nil {
		return
	}
	var lines []string
	for _, listed := range u.Commits {
		lines = append(lines, terminal.Line(fmt.Sprintf("%s  %s (%s)", commit(listed.Commit), listed.Subject, listed.Author)))
	}
	if u.Error != "" {
		lines = append(lines, "The commits could not be listed: "+u.Error)
	}
	a.section(terminal.Red, "NOT PROMOTED: "+u.String(), strings.Join(lines, "\n"))
}
