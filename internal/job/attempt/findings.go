package attempt

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Findings is what the stages have found so far. It is kept apart from what they return,
// because an attempt that fails has to report it too.
type Findings struct {
	lifecycle.Result
	Commit *lifecycle.CommitInfo
	// Planned is the last preview's changes, until they have been let through.
	Planned *change.Report
	// Applied is all that the run has changed, over its attempts and the crashed runs that it retries.
	Applied *change.Report
	// OutputValues and Resources are the stack's after a write, as JSON.
	OutputValues, Resources json.RawMessage
	// StoredInventory and StoredDetails are in the form of package inventory.
	StoredInventory, StoredDetails []byte
}

// AddApplied adds an operation's changes to those before it.
func (f *Findings) AddApplied(report change.Report) {
	if f.Applied != nil {
		report = f.Applied.Then(report)
	}
	f.Applied = &report
}

// Shown returns the changes that a result shows, or nil: a plan if that awaits approval or
// nothing has been applied, and otherwise all that has been.
func (f *Findings) Shown(verdict lifecycle.Verdict) *change.Report {
	if verdict == lifecycle.VerdictPlanned {
		return f.Planned
	}
	return cmp.Or(f.Applied, f.Planned)
}

// EncodeDiff gives up the properties of a diff that is too large to store, since
// the list of resources is what matters most.
func EncodeDiff(diff change.Diff) []byte {
	encoded, _ := json.Marshal(diff)
	if len(encoded) > protocol.MaxArtifactSize {
		diff.Resources, diff.Trimmed = slices.Clone(diff.Resources), true
		for i := range diff.Resources {
			diff.Resources[i].Properties = nil
		}
		encoded, _ = json.Marshal(diff)
	}
	return encoded
}
