package lifecycle

import (
	"cmp"
	"crypto/subtle"
	"fmt"
	"time"

	"github.com/stackrun/stackrun/internal/change"
)

const (
	// heartbeatRecording is how often a heartbeat is worth a write.
	heartbeatRecording = 20 * time.Second
	maxRepeats         = 3
)

func equal(a, b string) bool { return a != "" && subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

// HeldBy reports whether the runner with this token made the attempt's claim.
func (a *Attempt) HeldBy(tokenHash string) bool { return a != nil && equal(a.TokenHash, tokenHash) }

// Opens reports whether a code is the one that can claim the attempt.
func (a *Attempt) Opens(code string) bool { return a != nil && equal(a.Code, code) }

// Claim gives an attempt to the runner that presents its code. The same runner
// may claim again, as it will after a lost reply; any other is refused, which
// makes a doubled launch harmless.
func (s *State) Claim(attempt, code, tokenHash, task string) (*Run, error) {
	r, a := s.current(attempt)
	switch {
	case !a.Opens(code):
		return nil, refuse("attempt %s is over or the claim code is wrong", attempt)
	case a.State == Claimed && !a.HeldBy(tokenHash):
		return nil, refuse("attempt %s is already claimed by another runner", attempt)
	case a.State == Claimed:
		return r, nil
	}
	now := s.Env.Now
	// After a doubled launch the claimant need not be the task on record, and it
	// is the claimant whose end frees the slot.
	a.State, a.TokenHash, a.Task = Claimed, tokenHash, task
	a.Claimed, a.Heard, a.Check, a.WritesBefore = now, now, now.Add(silenceLimit), s.Stack.Writes
	r.State, r.LaunchFailures = Running, 0
	s.record(r, "running attempt %d", a.Number)
	s.Advance()
	return r, nil
}

func (s *State) claimed(attempt, tokenHash string) (*Run, *Attempt, error) {
	r, a := s.current(attempt)
	if !a.HeldBy(tokenHash) {
		return nil, nil, refuse("attempt %s is over or belongs to another runner", attempt)
	}
	return r, a, nil
}

// Progress is what a runner says with a heartbeat.
type Progress struct {
	// Step names a step that has just begun, for the timeline.
	Step string `json:"step,omitempty" maxLength:"200"`
	// Writing announces that Pulumi is about to write. The runner goes on only
	// if the answer is not a cancel.
	Writing bool `json:"writing,omitempty"`
}

// Heartbeat records that a runner is alive, and reports whether it should cancel.
func (s *State) Heartbeat(attempt, tokenHash string, p Progress) (cancel bool, err error) {
	r, a, err := s.claimed(attempt, tokenHash)
	if err != nil {
		return false, err
	}
	now := s.Env.Now
	if now.Sub(a.Heard) >= heartbeatRecording {
		a.Heard, a.Silent, a.Check = now, time.Time{}, now.Add(silenceLimit)
	}
	if p.Step != "" && r.Events[len(r.Events)-1].Text != p.Step {
		s.record(r, "%s", p.Step)
	}
	if p.Writing && !a.Wrote && r.Cancel == nil && r.Operation.Writes() {
		a.Wrote = true
		s.Stack.Writes++
		s.Stack.Dirty = s.Stack.Dirty || r.Operation.deploys()
		if r.Operation == Up {
			s.Stack.Managed = r.Revision.Target.State()
		}
	}
	s.Advance()
	return r.Cancel != nil, nil
}

// Verdict is how a runner says that its attempt ended.
type Verdict string

// The verdicts.
const (
	VerdictSucceeded Verdict = "succeeded"
	VerdictFailed    Verdict = "failed"
	VerdictCancelled Verdict = "cancelled"
	// VerdictInterrupted: the task was told to stop, and Pulumi ended in good order.
	VerdictInterrupted Verdict = "interrupted"
	// VerdictPlanned: nothing was written, and the plan needs approval.
	VerdictPlanned Verdict = "planned"
)

// Result is a runner's last word. It is sent after everything that the runner
// started has ended, so it frees the slot.
type Result struct {
	Verdict Verdict `json:"verdict" enum:"succeeded,failed,cancelled,interrupted,planned"`
	// Message is the error, or the reason why approval is needed.
	Message string        `json:"message,omitempty"`
	Changes change.Counts `json:"changes"`
	// Digest identifies the plan that needs approval.
	Digest string `json:"digest,omitempty" maxLength:"200"`
	// Diff and Outputs say which artifacts were stored.
	Diff    bool `json:"diff,omitempty"`
	Outputs bool `json:"outputs,omitempty"`
}

// Finish records a runner's result.
func (s *State) Finish(attempt, tokenHash string, result Result) error {
	r, a, err := s.claimed(attempt, tokenHash)
	if err != nil {
		return err
	}
	a.close()
	a.Finished, r.Changes, r.Diff = true, result.Changes, ""
	if result.Diff {
		r.Diff = a.ID
	}
	if result.Outputs && a.Wrote {
		s.Stack.Outputs = a.ID
	}
	overlapped := !r.Operation.Writes() && (s.Stack.Writes != a.WritesBefore || s.writing())

	switch verdict := result.Verdict; {
	case verdict == VerdictFailed && !overlapped:
		s.end(r, Failed, result.Message)
	case verdict == VerdictSucceeded && !overlapped:
		s.end(r, Succeeded, "")
	case r.Cancel != nil:
		s.end(r, Cancelled, "cancelled by "+r.Cancel.By)
	case overlapped:
		s.repeat(r, "the stack was written during the preview")
	case verdict == VerdictPlanned:
		r.State = AwaitingApproval
		r.Approval = &Approval{Reason: Clip(result.Message, maxEventText/2), Digest: result.Digest}
	case a.Stopping != "":
		s.end(r, Failed, "stackrun stopped the task because "+a.Stopping)
	default:
		s.repeat(r, cmp.Or(result.Message, "the task was told to stop"))
	}
	s.Advance()
	return nil
}

// writing reports whether Pulumi may be writing the state now.
func (s *State) writing() bool {
	holder := s.Run(s.Stack.Slot)
	return holder != nil && holder.Current() != nil && holder.Current().Wrote
}

// repeat queues a run again after an attempt that was cut short through no fault of its own.
func (s *State) repeat(r *Run, reason string) {
	if r.Repeats++; r.Repeats > maxRepeats {
		s.end(r, Failed, fmt.Sprintf("%s, %d times over; start it again with `stackrun run %s %s`",
			reason, r.Repeats, r.Stack, r.Operation))
		return
	}
	r.State = Queued
	s.record(r, "queued again: %s", reason)
}
