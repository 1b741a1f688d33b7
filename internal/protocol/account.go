package protocol

import (
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Account sums up what has come of a commit, or of the delivery that brought it, for the stacks that the caller can see.
type Account struct {
	Commit   string   `json:"commit,omitempty"`
	Message  string   `json:"message,omitempty" doc:"The commit's first line."`
	Author   string   `json:"author,omitempty" doc:"The commit's author, as the commit claims."`
	Outcome  Standing `json:"outcome,omitempty" enum:"running,failed,waiting,succeeded,nothing" doc:"The first of these that holds. A delivery far down a list has none if its runs are too many to follow, and nor have its stacks."`
	Problems []string `json:"problems,omitempty" doc:"The failures that are no run's."`
}

// Standing is the outcome so far of a run, or of several.
type Standing string

// The outcomes.
const (
	// OutcomeRunning: something can go on without a person.
	OutcomeRunning Standing = "running"
	// OutcomeFailed: some work was not done, by its run or in that one's place.
	OutcomeFailed Standing = "failed"
	// OutcomeWaiting: something waits for a person, a date or another stack.
	OutcomeWaiting   Standing = "waiting"
	OutcomeSucceeded Standing = "succeeded"
	// OutcomeReplaced: another run's outcome counts in this one's place.
	OutcomeReplaced Standing = "replaced"
	// OutcomeNothing: there was no run.
	OutcomeNothing Standing = "nothing"
)

// Verdict is a run with why it exists, or a stack with why it did not run.
type Verdict struct {
	Stack   string   `json:"stack"`
	Commit  string   `json:"commit,omitempty"`
	Run     string   `json:"run,omitempty"`
	Reason  string   `json:"reason"`
	Outcome Standing `json:"outcome,omitempty" enum:"running,failed,waiting,succeeded,replaced,nothing"`

	Operation lifecycle.Operation `json:"operation,omitempty"`
	State     lifecycle.RunState  `json:"state,omitempty"`
	Detail    string              `json:"detail,omitempty" doc:"What the run has changed, what it waits for, or its error."`
	Joined    bool                `json:"joined,omitempty" doc:"True if the run was queued for an earlier commit, and counts for this one too."`
	HeldBy    string              `json:"heldBy,omitempty" doc:"The stack whose failure holds the run, however far above it is. If the caller may not see that one, it is the nearest."`

	Obstacle lifecycle.Obstacle `json:"obstacle,omitempty" enum:"no_ref,broken,removed,pinned,failed" doc:"Why a stack that did not run is not as Git asks."`
	Earlier  string             `json:"earlier,omitempty" doc:"The run whose result the commit repeats for a stack that did not run."`
}

// SplitVerdicts returns those that have runs, which come first, and the others.
func SplitVerdicts(verdicts []Verdict) (ran, idle []Verdict) {
	if i := slices.IndexFunc(verdicts, func(v Verdict) bool { return v.Run == "" }); i >= 0 {
		return verdicts[:i], verdicts[i:]
	}
	return verdicts, nil
}

// SpellVerdicts returns a line for each of the first few.
func SpellVerdicts(verdicts []Verdict) (lines []string) {
	const most = 10
	for i, v := range verdicts {
		if i == most-1 && len(verdicts) > most {
			return append(lines, fmt.Sprintf("and %d more, which `stackrun watch --json` and the commit's page list", len(verdicts)-i))
		}
		lines = append(lines, v.Stack+": "+v.Reason)
	}
	return lines
}
