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
	// RestoreVersion and RestoreDigest are those of its [ServiceVersion].
	RestoreVersion int      `json:"restoreVersion,omitempty"`
	RestoreDigest  string   `json:"restoreDigest,omitempty"`
	Warnings       []string `json:"warnings,omitempty"`
	Error          string   `json:"error,omitempty"`
}

// Kept says whether an attempt has stored a restore point, and where.
type Kept struct {
	Saved bool `json:"saved,omitempty"`
	ServiceVersion
}

// ServiceVersion is a restore point on Pulumi's service. A stack that is created again counts its
// versions from the start, so the digest of the state says whether the number still stands for it.
type ServiceVersion struct {
	Version       int    `json:"version,omitempty"`
	VersionDigest string `json:"versionDigest,omitempty" maxLength:"64"`
}

func (r Report) serviceVersion() ServiceVersion {
	return ServiceVersion{r.RestoreVersion, r.RestoreDigest}
}

// Applied is what a run's attempts have changed, with the crashed runs that it retries.
// Each runner is given it, and adds its own changes.
type Applied struct {
	Changes change.Counts `json:"changes,omitzero"`
	// Diff names the attempt that stored the changes.
	Diff string `json:"diff,omitempty"`
	// Unreported names an attempt that died as it wrote, whose changes only the state shows.
	// Its restore point is what to compare the state with.
	Unreported string `json:"unreported,omitempty"`
	Kept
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
		r.Applied.Unreported, r.Applied.Kept = a.ID, a.Kept
	}
}

// ShowsApplied reports whether the run's changes and diff are known to be all that it changed.
func (r Report) ShowsApplied() bool {
	return r.Applied.Diff != "" && r.Applied.Diff == r.Diff
}
