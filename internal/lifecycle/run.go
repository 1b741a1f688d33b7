package lifecycle

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/change"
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
	// Mend changes the state and nothing else. See [Repair].
	Mend Operation = "state"
)

// Operations lists those that a person can start.
var Operations = []Operation{Preview, Up, Refresh, Destroy, Drift}

// Writes reports whether the operation changes the state, and so needs the slot.
func (o Operation) Writes() bool { return KindOf(o, "").Writes }

// Purpose is what a run is for, where that changes how it is treated.
type Purpose string

// The purposes. A run for a push or a person has none.
const (
	Scheduled Purpose = "scheduled"
	Rollback  Purpose = "rollback"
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

// Run is one operation on one revision of a stack.
type Run struct {
	ID         string    `json:"id"`
	Stack      string    `json:"stack"`
	Repository string    `json:"repository"`
	Operation  Operation `json:"operation"`
	State      RunState  `json:"state"`
	Revision   Revision  `json:"revision"`
	// By is who started the run. It is empty for a push.
	By      string    `json:"by,omitempty"`
	Reason  string    `json:"reason"`
	Created time.Time `json:"created"`
	Ended   time.Time `json:"ended,omitzero"`

	// Cause is Reason as data.
	Cause Cause `json:"cause,omitzero"`

	Purpose Purpose `json:"purpose,omitempty"`
	// RollbackTo is the run whose revision a rollback deploys.
	RollbackTo string `json:"rollbackTo,omitempty"`
	// Options are laid over the stack's.
	Options config.RunOptions `json:"options,omitzero"`
	// Emergency is the reason why the run may not wait, if it may not.
	Emergency string `json:"emergency,omitempty"`
	// Displaced is true if it superseded a deploy that no person had started.
	Displaced bool `json:"displaced,omitempty"`
	// Pull names the request whose code it runs, if it does.
	Pull string `json:"pull,omitempty"`
	// Delivery names the webhook deliveries that led to it, for the log.
	Delivery string `json:"delivery,omitempty"`
	// Share is the key in a comment's link to the run's diff, where diffs are public.
	Share string `json:"share,omitempty"`
	// Inputs is the stack's when the run last started, and Secrets the versions of
	// the secrets that it was given.
	Inputs  int64             `json:"inputs,omitempty"`
	Secrets map[string]string `json:"secrets,omitempty"`

	Wait     *Wait     `json:"wait,omitempty"`
	Retry    *Wait     `json:"retry,omitempty"`
	Approval *Approval `json:"approval,omitempty"`
	Cancel   *Request  `json:"cancel,omitempty"`

	Attempts []Attempt `json:"attempts,omitempty"`
	// LaunchFailures counts the attempts in a row that never ran, and Repeats
	// those that ran and had to be done again.
	LaunchFailures int `json:"launchFailures,omitempty"`
	Repeats        int `json:"repeats,omitempty"`
	// Crashes counts the crashed runs in a row that this one is the retry of.
	Crashes int `json:"crashes,omitempty"`
	// RetriedBy is the run that tries again after this one crashed, if one does.
	RetriedBy string `json:"retriedBy,omitempty"`
	// SupersededBy is the run that took this one's place, if one did.
	SupersededBy string `json:"supersededBy,omitempty"`
	// Retries counts the attempts that failed and were tried again, and Plans those
	// that asked for approval.
	Retries int `json:"retries,omitempty"`
	Plans   int `json:"plans,omitempty"`

	// Command is what is recorded of a session's Pulumi command.
	Command string `json:"command,omitempty"`
	Repair  Repair `json:"repair,omitzero"`
	// RestorePoint names the attempt that saved the state as it was before the run.
	RestorePoint string `json:"restorePoint,omitempty"`

	// Applied is what has been changed so far. Changes and Diff are a plan's while one
	// waits, and where a run ends having changed nothing.
	Applied Applied       `json:"applied,omitzero"`
	Changes change.Counts `json:"changes"`
	// Diff and Outputs name the attempts that stored the run's.
	Diff     string       `json:"diff,omitempty"`
	Outputs  string       `json:"outputs,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
	Error    string       `json:"error,omitempty"`
	Events   []Event      `json:"events"`
	Phases   []PhaseStart `json:"phases,omitempty"`
	// Commit is what the runner found the revision's commit to say.
	Commit CommitInfo `json:"commit,omitzero"`

	// Commits are those whose status shows this run, and Reported is what they
	// were last told.
	Commits  []string `json:"commits,omitempty"`
	Reported string   `json:"reported,omitempty"`
	// Announced is the last state among its Announcements.
	Announced     RunState `json:"announced,omitempty"`
	Announcements int      `json:"announcements,omitempty"`
}

// partial reports whether the run is limited to some of the resources that its
// revision covers, and so cannot count as deploying or destroying it.
func (r *Run) partial() bool { return len(r.Options.Targets) > 0 }

// Delivered reports whether the run has deployed all of its revision.
func (r *Run) Delivered() bool { return r.Operation == Up && r.State == Succeeded && !r.partial() }

// Wrote reports whether any of the run's attempts began writing.
func (r *Run) Wrote() bool {
	return slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return a.Wrote })
}

// CommitInfo is a commit's first line and author.
type CommitInfo struct {
	Subject string `json:"subject" maxLength:"300"`
	Author  string `json:"author" maxLength:"200"`
}

// Event is a line of a run's timeline.
type Event struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// Request records that a person asked for something.
type Request struct {
	By string    `json:"by"`
	At time.Time `json:"at"`
}

// AttemptState is where an attempt stands.
type AttemptState string

// The states of an attempt.
const (
	// Launching: a task is wanted, and may or may not have been started.
	Launching AttemptState = "launching"
	// Launched: a task exists and has not claimed the attempt yet.
	Launched AttemptState = "launched"
	// Claimed: a runner holds the attempt.
	Claimed AttemptState = "claimed"
	// Over: its code and its token are void.
	Over AttemptState = "over"
)

// Attempt is one task's go at a run.
type Attempt struct {
	ID      string       `json:"id"`
	Number  int          `json:"number"`
	State   AttemptState `json:"state"`
	Created time.Time    `json:"created"`
	Code    string       `json:"code,omitempty"`
	Task    string       `json:"task,omitempty"`
	// TokenHash is set by the claim, and identifies the runner that made it.
	TokenHash string    `json:"tokenHash,omitempty"`
	Claimed   time.Time `json:"claimed,omitzero"`
	Heard     time.Time `json:"heard,omitzero"`
	// Silent is when the task was first found running without heartbeats.
	Silent time.Time `json:"silent,omitzero"`
	// Check is when the task should next be launched or looked at. Zero means at
	// once, by any machine's clock.
	Check time.Time `json:"check,omitzero"`
	// Stopping says why stackrun stopped the task, if it did.
	Stopping string `json:"stopping,omitempty"`
	// Terminated is true once the runner has said that it got SIGTERM.
	Terminated bool `json:"terminated,omitempty"`
	// WritesBefore is the stack's Writes when the attempt was started.
	WritesBefore int64 `json:"writesBefore,omitempty"`
	Wrote        bool  `json:"wrote,omitempty"`
	// Saved is true once it has stored a restore point.
	Saved bool `json:"saved,omitempty"`
	// ManagedBefore is the stack's Managed before the attempt began writing.
	ManagedBefore string `json:"managedBefore,omitempty"`
	// Finished is true once the runner's result is in.
	Finished bool `json:"finished,omitempty"`

	// Trust is set if its task may be kept warm, and Stayed once that has outlasted it.
	Trust  *Trust `json:"trust,omitempty"`
	Stayed bool   `json:"stayed,omitempty"`
	// Born is when its task's first attempt was claimed, if that was another.
	Born time.Time `json:"born,omitzero"`
}

// AttemptID returns the ID of a run's attempt with the given number.
func AttemptID(run string, number int) string { return run + "-" + strconv.Itoa(number) }

// RunOf returns the ID of the run that an attempt belongs to.
func RunOf(attempt string) string {
	run, _, _ := strings.Cut(attempt, "-")
	return run
}

// Attempt returns the attempt with the given ID, or nil.
func (r *Run) Attempt(id string) *Attempt {
	for i := range r.Attempts {
		if r.Attempts[i].ID == id {
			return &r.Attempts[i]
		}
	}
	return nil
}

// Current returns the attempt that is not over, or nil.
func (r *Run) Current() *Attempt {
	if n := len(r.Attempts); n > 0 && r.Attempts[n-1].State != Over {
		return &r.Attempts[n-1]
	}
	return nil
}
