package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"

	"golang.org/x/term"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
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

// agrees asks a person a question, and takes only "yes" for yes.
func (a *app) agrees(question string) bool {
	a.warn("%s Type yes to continue:", question)
	answer, _ := bufio.NewReader(a.in).ReadString('\n')
	return strings.EqualFold(strings.TrimSpace(answer), "yes")
}

// printPlan prints all that an approval covers. It goes where the question does, whatever
// becomes of standard output.
func (a *app) printPlan(run protocol.RunDetail) {
	listing := &app{out: a.err}
	listing.section(terminal.Bold, planHeading(run.Run), "")
	listing.printFacts(run)
	listing.printWarnings(run)
	listing.print()
	if run.Diff == nil {
		listing.printf("The diff has expired, or could not be stored. `stackrun logs %s` may have it.", run.ID)
		return
	}
	listing.printDiff(run)
}

func planHeading(run protocol.Run) string {
	return fmt.Sprintf("%s: plan %d of %s %s at %s: %s", run.Stack, run.Plan, run.Operation, run.ID, commit(run.Commit), run.Changes)
}

// answerPath returns the route that approves or rejects a run's plan, and no later one.
func answerPath(run protocol.Run, answer protocol.Action) string {
	return runPath(run.ID) + "/" + string(answer) + "?plan=" + strconv.Itoa(run.Plan)
}

// showPlan waits for a run to plan, and prints the plan if it awaits approval.
func (a *app) showPlan(ctx context.Context, id string) (run protocol.RunDetail, planned bool, err error) {
	run, err = a.followRun(ctx, io.Discard, id)
	if err != nil || run.State != lifecycle.AwaitingApproval || run.Diff == nil {
		return run, false, err
	}
	a.printPlan(run)
	return run, true, nil
}

// answerPlan approves the plan that was shown if the person agrees, and otherwise rejects it.
func (a *app) answerPlan(ctx context.Context, run protocol.RunDetail, yes bool, what string) error {
	var declined error
	answer := protocol.Approve
	if !yes {
		declined = a.confirm(what, run.Stack)
		if declined != nil {
			answer = protocol.Reject
		}
	}
	_, err := send[protocol.Run](ctx, a, http.MethodPost, answerPath(run.Run, answer), protocol.None{})
	switch {
	case declined != nil:
		return declined
	case err != nil:
		return err
	default:
		return a.awaitRun(ctx, run.ID)
	}
}
