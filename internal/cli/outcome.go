package cli

import "github.com/stackrun/stackrun/internal/protocol"

// resultTimeout is the result of watching that was given up.
const resultTimeout protocol.Standing = "timeout"

// outcome is what `watch` prints of a commit's account.
type outcome struct {
	Repository string `json:"repository"`
	Commit     string `json:"commit"`
	// Followed is the later commit that stackrun read in its place, if it did.
	Followed string            `json:"followed,omitempty"`
	Result   protocol.Standing `json:"result"`
	// Problems are the failures that are no run's.
	Problems []string `json:"problems"`
	// Notes say why nothing ran, or what is still waited for.
	Notes    []string                `json:"notes"`
	Verdicts []protocol.Verdict      `json:"verdicts"`
	Runs     []protocol.CommitRun    `json:"runs"`
	Statuses []protocol.CommitStatus `json:"statuses"`
}

func outcomeOf(p protocol.Progress) outcome {
	return outcome{
		Result: p.Outcome, Problems: listed(p.Problems), Notes: listed(p.Notes), Verdicts: listed(p.Verdicts), Runs: listed(p.Runs), Statuses: listed(p.Statuses),
	}
}

// listed returns items that are a list in JSON even if there are none.
func listed[T any](items []T) []T { return append([]T{}, items...) }
