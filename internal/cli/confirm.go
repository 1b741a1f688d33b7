package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// keyboard returns standard input if a person is at it.
func (a *app) keyboard() (*os.File, bool) {
	file, ok := a.in.(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// confirm asks a person to agree to what is about to be done to a stack.
func (a *app) confirm(what, stack string) error {
	if _, present := a.keyboard(); !present {
		return usage("%s %s; add --yes to confirm", what, stack)
	}
	a.warn("%s %s. Type the stack's name to continue:", what, stack)
	if answer, _ := bufio.NewReader(a.in).ReadString('\n'); strings.TrimSpace(answer) != stack {
		return usage("that is not the stack's name, so nothing was changed; run the command again and type %s", stack)
	}
	return nil
}

// showPlan waits for a run to plan, and prints the plan if it awaits approval.
func (a *app) showPlan(ctx context.Context, id string) (run protocol.RunDetail, planned bool, err error) {
	run, err = a.followRun(ctx, io.Discard, id)
	if err != nil || run.State != lifecycle.AwaitingApproval || run.Diff == nil {
		return run, false, err
	}
	// It goes where a person sees it, also when the result is JSON.
	listing := &app{out: a.err}
	listing.printf("%s, at commit %s: %s.", run.Reason, commit(run.Commit), strings.Split(run.Waiting, ";")[0])
	listing.printDiff(run)
	return run, true, nil
}

// answerPlan approves the plan that was shown if the person agrees, and otherwise rejects it.
func (a *app) answerPlan(ctx context.Context, run protocol.RunDetail, yes bool, what string) error {
	var declined error
	answer := "approve"
	if !yes {
		declined = a.confirm(what, run.Stack)
		if declined != nil {
			answer = "reject"
		}
	}
	_, err := send[protocol.Run](ctx, a, http.MethodPost, runPath(run.ID)+"/"+answer+"?plan="+strconv.Itoa(run.Plan), protocol.None{})
	switch {
	case declined != nil:
		return declined
	case err != nil:
		return err
	default:
		return a.awaitRun(ctx, run.ID)
	}
}
