package lifecycle

import "github.com/stackrun/stackrun/internal/change"

// Report is what a run's runners have said that it did.
type Report struct {
	// Applied is what has been changed so far. Changes and Diff are a plan's while one
	// waits, and where a run ends having changed nothing.
	Applied Applied       `json:"applied,omitzero"`
	Changes change.Counts `json:"changes"`
	// Diff, Outputs and RestorePoint name the attempts that stored the run's. The restore
	// point is the state as it was before the run.
	Diff         string `json:"diff,omitempty"`
	Outputs      string `json:"outputs,omitempty"`
	RestorePoint string `json:"restorePoint,omitempty"`
	// SameOutputs is true if it is known to have left the outputs as they were, and so started no run downstream.
	SameOutputs bool `json:"sameOutputs,omitempty"`
	// RestoreVersion is that state's number on Pulumi's service.
	RestoreVersion int      `json:"restoreVersion,omitempty"`
	Warnings       []string `json:"warnings,omitempty"`
	Error          string   `json:"error,omitempty"`
}

// Applied is what a run's attempts have changed, with the crashed runs that it retries.
// Each runner is given it, and adds its own changes.
type Applied struct {
	Changes change.Counts `json:"changes,omitzero"`
	// Diff names the attempt that stored the changes.
	Diff string `json:"diff,omitempty"`
	// Unreported names an attempt that died as it wrote, whose changes only the state shows.
	// Saved is true if that attempt stored a restore point to compare the state with, which on
	// Pulumi's service is a Version.
	Unreported string `json:"unreported,omitempty"`
	Saved      bool   `json:"saved,omitempty"`
	Version    int    `json:"version,omitempty"`
}

// noteApplied keeps the report that an attempt has just made, unless it is of a plan.
func (r *Run) noteApplied(a *Attempt, result Result) {
	if result.Total || (a.Wrote && !result.Previewed) {
		r.Applied = Applied{Changes: r.Changes, Diff: r.Diff}
	} else if result.Verdict == VerdictPlanned {
		// It may have applied a part before it planned again.
		r.noteUnreported(a)
	}
}

// noteUnreported marks an attempt whose report is not all that it changed. After a crash
// not even a result can say what became of the operations that were in flight.
func (r *Run) noteUnreported(a *Attempt) {
	if a.Wrote && r.Kind().Deploys && r.Applied.Unreported == "" {
		r.Applied.Unreported, r.Applied.Saved, r.Applied.Version = a.ID, a.Saved, a.Version
	}
}

// ShowsApplied reports whether the run's changes and diff are known to be all that it changed.
func (r Report) ShowsApplied() bool {
	return r.Applied.Diff != "" && r.Applied.Diff == r.Diff
}
