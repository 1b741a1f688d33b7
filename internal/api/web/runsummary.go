package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// runSummary is the top of a run's page: what happened, and what to do.
type runSummary struct {
	headline string
	// cause is shown as it is, and advice with its commands set off.
	cause, advice string
}

var phaseActivities = map[lifecycle.Phase]string{
	lifecycle.PhaseCheckout: "checking out", lifecycle.PhaseOpen: "opening the stack", lifecycle.PhaseInstall: "installing dependencies",
	lifecycle.PhaseHooks: "running a hook", lifecycle.PhasePlan: "planning", lifecycle.PhaseApply: "applying",
}

// lastActivity says what the run's runner was last at, or returns "".
func lastActivity(run protocol.RunDetail) string {
	for _, p := range slices.Backward(run.Phases) {
		if p.Phase != lifecycle.PhaseFinish {
			return phaseActivities[p.Phase]
		}
	}
	return ""
}

// applied reports whether a run's counts are of what it did, and not of what it planned.
func applied(run protocol.RunDetail) bool {
	if run.Applied {
		return true
	}
	for _, p := range slices.Backward(run.Phases) {
		if p.Phase == lifecycle.PhaseApply || p.Phase == lifecycle.PhasePlan {
			return p.Phase == lifecycle.PhaseApply
		}
	}
	return run.State == lifecycle.Succeeded && run.Wrote
}

// howFarItGot says how far a run came that did not succeed, or has not yet.
func howFarItGot(run protocol.RunDetail) string {
	switch {
	case !run.Wrote:
		return "Nothing was changed."
	case !applied(run):
		return "An earlier attempt may have changed things; the log says which."
	case run.Changed():
		return fmt.Sprintf("Done by then: %s.", run.Changes)
	default:
		return "It had begun to write; the log says how far it came."
	}
}

func summaryOf(run protocol.RunDetail) runSummary {
	switch run.State {
	case lifecycle.Queued:
		return runSummary{headline: "Waiting", advice: sentence(cmp.Or(run.Waiting, "it is about to start"))}
	case lifecycle.Starting:
		return runSummary{headline: "Starting a runner"}
	case lifecycle.Running:
		return runSummary{headline: sentence(cmp.Or(lastActivity(run), "running") + "..."), advice: sentence(run.Events[len(run.Events)-1].Text)}
	case lifecycle.AwaitingApproval:
		return approvalSummary(run)
	case lifecycle.Succeeded:
		return successSummary(run)
	case lifecycle.Failed, lifecycle.Crashed:
		return failureSummary(run)
	default:
		// A heading cannot hold the advice that follows what happened.
		what, next, _ := strings.Cut(run.Error, "; ")
		return runSummary{headline: sentence(what), advice: strings.TrimSpace(howFarItGot(run) + " " + sentence(next))}
	}
}

func approvalSummary(run protocol.RunDetail) runSummary {
	v := runSummary{headline: fmt.Sprintf("Plan %d awaits approval: %s", run.Plan, run.Changes), advice: sentence(run.Asks) + " " + howFarItGot(run)}
	if run.Operation == lifecycle.Mend {
		v.headline = "A change of the state awaits approval"
	}
	if run.Lacks != "" {
		v.advice += " It needs " + run.Lacks + "."
	}
	if run.Deadlock != "" {
		v.advice += " Too few people can approve it: " + run.Deadlock + ". An admin can override that, with a reason."
	}
	if run.Unable != "" {
		v.advice += " " + sentence(run.Unable)
	} else if !slices.Contains(run.Actions, protocol.Approve) {
		v.advice += " Approving takes the role approver on this stack."
	}
	return v
}

func successSummary(run protocol.RunDetail) runSummary {
	switch {
	case run.Operation == lifecycle.Preview:
		return runSummary{headline: "Previewed: " + run.Changes.String(), advice: "A preview changes nothing."}
	case run.Operation == lifecycle.Inventory:
		return runSummary{headline: "The inventory has been taken", advice: "Searches and comparisons now see the stack as its state is. Nothing was changed."}
	case run.Operation == lifecycle.Drift && !run.Changed():
		return runSummary{headline: "No drift: the cloud is as the state says"}
	case run.Operation == lifecycle.Drift:
		advice := "To keep what is in the cloud, change the program to match. Reverting puts back what the deployed commit asks for."
		return runSummary{headline: "The cloud has drifted: " + run.Changes.String(), advice: cmp.Or(sentence(run.Unable), advice)}
	case run.Operation == lifecycle.Refresh && run.Changed():
		return runSummary{headline: "The state now matches the cloud: " + run.Changes.String(), advice: "A refresh undoes no drift. The next deploy, or a revert, puts back what the program asks for."}
	case run.Operation == lifecycle.Up:
		return runSummary{headline: "Deployed: " + run.Changes.String()}
	default:
		return runSummary{headline: "Done: " + run.Changes.String()}
	}
}

func failureSummary(run protocol.RunDetail) runSummary {
	v := runSummary{headline: "Failed", cause: run.Error, advice: howFarItGot(run)}
	switch {
	case run.RetriedBy != "":
		v.headline, v.advice = "Crashed", "stackrun has queued another run, which clears up first."
	case run.State == lifecycle.Crashed:
		v.headline, v.advice = "Crashed", "It is not tried again by itself. The stack's page says whether a create was cut short."
	case repeatable(run) != "":
		v.advice += " Push a fix, or press Re-run if the cause has passed."
	}
	if activity := lastActivity(run); activity != "" {
		v.headline += " while " + activity
	}
	return v
}

// repeatable returns the run's ID if its page offers Re-run, and otherwise "".
func repeatable(run protocol.RunDetail) string {
	if slices.Contains(run.Actions, protocol.Rerun) {
		return run.ID
	}
	return ""
}

var actionLabels = map[protocol.Action]string{
	protocol.Approve: "Approve", protocol.Reject: "Reject", protocol.Cancel: "Cancel", protocol.Rerun: "Re-run", protocol.Revert: "Revert the drift",
}

// runName is the word for what a run does: its purpose if that is a deploy's, or else its operation.
func runName(run protocol.Run) string {
	if lifecycle.KindOf(run.Operation, run.Purpose).Apart() {
		return string(run.Purpose)
	}
	return string(run.Operation)
}
