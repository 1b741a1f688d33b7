package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// verdict is the top of a run's page: what happened, and what to do.
type verdict struct {
	headline string
	// cause is shown as it is, and advice with its commands set off.
	cause, advice string
}

var phaseDoings = map[lifecycle.Phase]string{
	lifecycle.PhaseCheckout: "checking out", lifecycle.PhaseOpen: "opening the stack", lifecycle.PhaseInstall: "installing dependencies",
	lifecycle.PhaseHooks: "running a hook", lifecycle.PhasePlan: "planning", lifecycle.PhaseApply: "applying",
}

// lastDoing says what the run's runner was last at, or returns "".
func lastDoing(run protocol.RunDetail) string {
	for _, p := range slices.Backward(run.Phases) {
		if p.Phase != lifecycle.PhaseFinish {
			return phaseDoings[p.Phase]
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

// damage says how far a run came that did not succeed, or has not yet.
func damage(run protocol.RunDetail) string {
	switch {
	case !run.Wrote:
		return "Nothing was changed."
	case !applied(run):
		return "An earlier attempt may have changed things; the log says which."
	case run.Changes != change.Counts{Same: run.Changes.Same}:
		return fmt.Sprintf("Done by then: %s.", run.Changes)
	default:
		return "It had begun to write; the log says how far it came."
	}
}

func verdictOf(run protocol.RunDetail) verdict {
	switch run.State {
	case lifecycle.Queued:
		return verdict{headline: "Waiting", advice: sentence(cmp.Or(run.Waiting, "it is about to start"))}
	case lifecycle.Starting:
		return verdict{headline: "Starting a runner"}
	case lifecycle.Running:
		return verdict{headline: sentence(cmp.Or(lastDoing(run), "running") + "..."), advice: sentence(run.Events[len(run.Events)-1].Text)}
	case lifecycle.AwaitingApproval:
		return approvalVerdict(run)
	case lifecycle.Succeeded:
		return successVerdict(run)
	case lifecycle.Failed, lifecycle.Crashed:
		return failureVerdict(run)
	default:
		return verdict{headline: sentence(run.Error), advice: damage(run)}
	}
}

func approvalVerdict(run protocol.RunDetail) verdict {
	v := verdict{headline: fmt.Sprintf("Plan %d awaits approval: %s", run.Plan, run.Changes), advice: sentence(run.Asks) + " " + damage(run)}
	if run.Operation == lifecycle.Mend {
		v.headline = "A change of the state awaits approval"
	}
	if run.Lacks != "" {
		v.advice += " It needs " + run.Lacks + "."
	}
	if !slices.Contains(run.Actions, protocol.Approve) {
		v.advice += " Approving takes the role approver on this stack."
	}
	return v
}

func successVerdict(run protocol.RunDetail) verdict {
	same := run.Changes == change.Counts{Same: run.Changes.Same}
	switch {
	case run.Operation == lifecycle.Preview:
		return verdict{headline: "Previewed: " + run.Changes.String(), advice: "A preview changes nothing."}
	case run.Operation == lifecycle.Drift && same:
		return verdict{headline: "No drift: the cloud is as the state says"}
	case run.Operation == lifecycle.Drift:
		return verdict{headline: "The cloud has drifted: " + run.Changes.String(), advice: fmt.Sprintf(
			"To keep what is in the cloud, change the program to match. To undo it, `stackrun run %s refresh` and then `stackrun run %[1]s up`.", run.Stack)}
	case run.Operation == lifecycle.Up:
		return verdict{headline: "Deployed: " + run.Changes.String()}
	default:
		return verdict{headline: "Done: " + run.Changes.String()}
	}
}

func failureVerdict(run protocol.RunDetail) verdict {
	v := verdict{headline: "Failed", cause: run.Error, advice: damage(run) + " Push a fix, or run it again if the cause has passed."}
	switch {
	case run.RetriedBy != "":
		v.headline, v.advice = "Crashed", "stackrun has queued another run, which clears up first."
	case run.State == lifecycle.Crashed:
		v.headline, v.advice = "Crashed", "It is not tried again by itself. The stack's page says whether a create was cut short."
	}
	if doing := lastDoing(run); doing != "" {
		v.headline += " while " + doing
	}
	return v
}

var actionLabels = map[protocol.Action]string{protocol.Approve: "Approve", protocol.Reject: "Reject", protocol.Cancel: "Cancel", protocol.Rerun: "Re-run"}
