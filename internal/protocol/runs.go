package protocol

import (
	"cmp"
	"slices"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// RunStates lists the states of a run.
var RunStates = []lifecycle.RunState{
	lifecycle.Queued, lifecycle.Starting, lifecycle.Running, lifecycle.AwaitingApproval, lifecycle.Succeeded,
	lifecycle.Failed, lifecycle.Crashed, lifecycle.Cancelled, lifecycle.Rejected, lifecycle.Superseded,
}

// RunOperations lists the operations that a run can have.
var RunOperations = append(slices.Clip(lifecycle.Operations), lifecycle.Mend)

// TrimmedNotice goes above a diff that has no properties because of their size.
const TrimmedNotice = "The resources' properties were too large to store, so they are left out here."

var statePhrases = map[lifecycle.RunState]string{
	lifecycle.AwaitingApproval: "awaits approval", lifecycle.Succeeded: "succeeded", lifecycle.Failed: "failed", lifecycle.Crashed: "crashed",
	lifecycle.Cancelled: "was cancelled", lifecycle.Rejected: "was rejected", lifecycle.Superseded: "was superseded",
}

// Phrase returns a state as the words that follow a run in a sentence.
func Phrase(state lifecycle.RunState) string {
	return cmp.Or(statePhrases[state], "is "+string(state))
}

// Changed reports whether the run counts a resource that it changed, would change or found changed.
func (r Run) Changed() bool { return r.Changes != change.Counts{Same: r.Changes.Same} }

// FoundDrift reports whether the run is a drift check that has found some.
func (r Run) FoundDrift() bool {
	return r.Operation == lifecycle.Drift && r.State == lifecycle.Succeeded && r.Changed()
}
