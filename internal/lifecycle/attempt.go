package lifecycle

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/selection"
)

// Tries are a run's attempts, with the counts that bound them.
type Tries struct {
	Attempts []Attempt `json:"attempts,omitempty"`
	// LaunchFailures counts the attempts in a row that never ran, Repeats those that were
	// cut short and done again, and Retries those that failed and were tried again.
	LaunchFailures int `json:"launchFailures,omitempty"`
	Repeats        int `json:"repeats,omitempty"`
	Retries        int `json:"retries,omitempty"`
	// Inputs is the stack's when the last attempt started, and Secrets the versions of
	// the secrets that it was given.
	Inputs  int64             `json:"inputs,omitempty"`
	Secrets map[string]string `json:"secrets,omitempty"`
	// Premises are set for some previews of pull requests.
	Premises *Premises `json:"premises,omitempty"`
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
	// Ended is when its processes were known to be gone.
	Ended time.Time `json:"ended,omitzero"`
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
	Kept
	// ManagedBefore is the stack's Managed before the attempt began writing.
	ManagedBefore selection.StateID `json:"managedBefore,omitempty"`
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
func (t *Tries) Attempt(id string) *Attempt {
	for i := range t.Attempts {
		if t.Attempts[i].ID == id {
			return &t.Attempts[i]
		}
	}
	return nil
}

// Current returns the attempt that is not over, or nil.
func (t *Tries) Current() *Attempt {
	if n := len(t.Attempts); n > 0 && t.Attempts[n-1].State != Over {
		return &t.Attempts[n-1]
	}
	return nil
}

// Wrote reports whether any of the run's attempts began writing.
func (t *Tries) Wrote() bool {
	return slices.ContainsFunc(t.Attempts, func(a Attempt) bool { return a.Wrote })
}
