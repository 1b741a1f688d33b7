package lifecycle

import (
	"time"

	"github.com/stackrun/stackrun/internal/config"
)

// Operation is what a run asks of Pulumi.
type Operation string

// The operations.
const (
	Preview Operation = "preview"
	Up      Operation = "up"
	Refresh Operation = "refresh"
	Destroy Operation = "destroy"
	// Drift is a refresh that writes nothing.
	Drift Operation = "drift"
	// Inventory reads the state, and stores what searches and comparisons need of it.
	Inventory Operation = "inventory"
	// Mend changes the state and nothing else. See [Repair].
	Mend Operation = "state"
)

// Operations lists those that a person can start.
var Operations = []Operation{Preview, Up, Refresh, Destroy, Drift, Inventory}

// Writes reports whether the operation changes the state, and so needs the slot.
func (o Operation) Writes() bool { return KindOf(o, "").Writes }

// Purpose is what a run is for, where that changes how it is treated.
type Purpose string

// The purposes. A run for a push or a person has none.
const (
	Scheduled Purpose = "scheduled"
	Rollback  Purpose = "rollback"
	// Hotfix is an up of a commit or of inputs that a person chose.
	Hotfix Purpose = "hotfix"
	// Rotation is an up of what is deployed, for the sake of a secret that has changed.
	Rotation Purpose = "rotation"
	// Revert is an up that undoes drift.
	Revert Purpose = "revert"
	// Expiry is a destroy after a TTL. Removal also removes the empty stack.
	Expiry  Purpose = "expiry"
	Removal Purpose = "removal"
	// Session is a person's own Pulumi command.
	Session Purpose = "session"
)

// RunState is where a run stands.
type RunState string

// The states of a run.
const (
	Queued           RunState = "queued"
	Starting         RunState = "starting"
	Running          RunState = "running"
	AwaitingApproval RunState = "awaiting_approval"
	Succeeded        RunState = "succeeded"
	Failed           RunState = "failed"
	Cancelled        RunState = "cancelled"
	Crashed          RunState = "crashed"
	Rejected         RunState = "rejected"
	Superseded       RunState = "superseded"
)

// Waiting reports whether a run is open and has no task.
func (s RunState) Waiting() bool { return s == Queued || s == AwaitingApproval }

// Active reports whether a run has a task, or is getting one.
func (s RunState) Active() bool { return s == Starting || s == Running }

// Final reports whether a run has ended. An ended run never changes again.
func (s RunState) Final() bool { return !s.Waiting() && !s.Active() }

// ran reports whether a run ended by itself, rather than by a person's doing.
func (s RunState) ran() bool { return s != Cancelled && s != Rejected }

// Run is one operation on one revision of a stack. Its parts are embedded for the same
// reason as those of [Stack].
type Run struct {
	ID string `json:"id"`
	// Stack is the name of the record that it belongs to; see [RecordID].
	Stack      string    `json:"stack"`
	Repository string    `json:"repository"`
	Operation  Operation `json:"operation"`
	Purpose    Purpose   `json:"purpose,omitempty"`
	State      RunState  `json:"state"`
	Revision   Revision  `json:"revision"`

	Origin
	Instructions
	Gating
	Tries
	Succession
	Report
	Timeline
	Audience
}

// Instructions are what a run was asked for, beyond its operation.
type Instructions struct {
	// Options are laid over the stack's.
	Options config.RunOptions `json:"options,omitzero"`
	// Emergency is the reason why the run may not wait, if it may not.
	Emergency string `json:"emergency,omitempty"`
	// RollbackTo is the run whose revision a rollback deploys.
	RollbackTo string `json:"rollbackTo,omitempty"`
	// Rev is the branch, tag or SHA that a hotfix deploys, and Sets the inputs that it changes.
	Rev  string            `json:"rev,omitempty"`
	Sets map[string]string `json:"sets,omitempty"`
	// Command is what is recorded of a session's Pulumi command.
	Command string `json:"command,omitempty"`
	Repair  Repair `json:"repair,omitzero"`
}

// partial reports whether the run is limited to some of the resources that its
// revision covers, and so cannot count as deploying or destroying it.
func (i Instructions) partial() bool { return len(i.Options.Targets) > 0 }

// Delivered reports whether the run has deployed all of its revision.
func (r *Run) Delivered() bool { return r.Operation == Up && r.State == Succeeded && !r.partial() }

// Request records that a person asked for something.
type Request struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}
