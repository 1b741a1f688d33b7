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

// SameSecret compares in constant time. An empty secret matches nothing.
func SameSecret(a, b string) bool {
	return a != "" && subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}

// HeldBy reports whether the runner with this token made the attempt's claim.
func (a *Attempt) HeldBy(tokenHash string) bool {
	return a != nil && SameSecret(a.TokenHash, tokenHash)
}

// Opens reports whether a code is the one that can claim the attempt.
func (a *Attempt) Opens(code string) bool { return a != nil && SameSecret(a.Code, code) }

// Claim gives an attempt to the runner that presents its code. The same runner
// may claim again, as it will after a lost reply; any other is refused, which
// makes a doubled launch harmless.
func (s *State) Claim(attempt, code, tokenHash, task string) (*Run, error) {
	r, a := s.current(attempt)
	switch {
	case !a.Opens(code):
		return nil, Refuse("attempt %s is over or the claim code is wrong", attempt)
	case a.State == Claimed && !a.HeldBy(tokenHash):
		return nil, Refuse("attempt %s is already claimed by another runner", attempt)
	case a.State == Claimed:
		return r, nil
	}
	now := s.Env.Now
	// After a doubled launch the claimant need not be the task on record, and it
	// is the claimant whose end frees the slot.
	a.State, a.TokenHash, a.Task = Claimed, tokenHash, task
	a.Claimed, a.Heard, a.Check = now, now, now.Add(silenceLimit)
	r.State, r.LaunchFailures = Running, 0
	if settings := &r.Revision.Target.Settings; !s.Stack.Record().Previews() {
		// A new timeout starts no deploy, and yet has to reach the runs of the deployed code.
		*settings = settings.WithCurrent(s.Stack.Settings)
	}
	if a.Warm() {
		s.Stack.forgetWarm(func(w WarmTask) bool { return w.Offer == attempt })
		s.record(r, "running attempt %d on a warm runner", a.Number)
	} else {
		s.record(r, "running attempt %d", a.Number)
	}
	s.Advance()
	return r, nil
}

func (s *State) claimed(attempt, tokenHash string) (*Run, *Attempt, error) {
	r, a := s.current(attempt)
	if !a.HeldBy(tokenHash) {
		return nil, nil, Refuse("attempt %s is over or belongs to another runner", attempt)
	}
	return r, a, nil
}

// Gave records the versions of the secrets that an attempt is about to be given.
func (s *State) Gave(attempt string, versions map[string]string) {
	if r, a := s.current(attempt); a != nil {
		r.Secrets = versions
	}
}

// Progress is what a runner says with a heartbeat.
type Progress struct {
	// Step names a step that has just begun, for the timeline.
	Step string `json:"step,omitempty" maxLength:"200"`
	// Phase is the one that the runner is now in.
	Phase  Phase       `json:"phase,omitempty" enum:"checkout,open,install,hooks,plan,apply,finish"`
	Commit *CommitInfo `json:"commit,omitempty"`
	// Substitute names the commit that was checked out because the run's own is gone.
	Substitute string `json:"substitute,omitempty" maxLength:"64"`
	// Writing announces that Pulumi is about to write. The runner goes on only
	// if the answer is not a cancel.
	Writing bool `json:"writing,omitempty"`
	// Before goes with it, and is that of the result, which a crash would lose.
	Before string `json:"before,omitempty" maxLength:"64"`
	// Writer announces a process that is about to take Pulumi's lock.
	Writer *Writer `json:"writer,omitempty"`
	// Cleared says that no earlier attempt's lock or journal is left.
	Cleared bool `json:"cleared,omitempty"`
	// Outside says that someone wrote the state before such a journal was folded.
	Outside bool `json:"outside,omitempty"`
	// Checked says that no earlier attempt's lock is left and no earlier create is
	// unaccounted for.
	Checked bool `json:"checked,omitempty"`
	Kept
	// Creating, if it is set, lists the creates that are in flight.
	Creating *[]Create `json:"creating,omitempty" maxItems:"100"`
	// Terminated says that the runner has got SIGTERM.
	Terminated bool `json:"terminated,omitempty"`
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
	s.enter(r, p.Phase)
	s.substitute(r, p.Substitute)
	if p.Commit != nil {
		s.keepMasked(r, *p.Commit)
	}
	a.Terminated = a.Terminated || p.Terminated
	if r.Kind().Writes {
		s.Stack.noteTraces(a, p)
		if p.Outside {
			s.noteOutside(r)
		}
		if p.Saved {
			a.Kept = p.Kept
			if r.RestorePoint == "" {
				r.RestorePoint, r.RestoreVersion, r.RestoreDigest = a.ID, p.Version, p.VersionDigest
			}
		}
	}
	begins := p.Writing && !a.Wrote && r.Kind().Writes
	if begins && r.Cancel == nil && !r.Kind().Repairs && s.Stack.Settings.PreviewOnly {
		r.Cancel = &Request{"`mode: preview`", now}
	}
	if begins && r.Cancel == nil {
		s.noteFound(r, p.Before)
		a.Wrote, a.ManagedBefore = true, s.Stack.Managed
		s.Stack.Writes++
		if r.Kind().Deploys || r.Repair.Restore != "" {
			s.Stack.noteWriting(r)
		}
		if r.Operation == Up && !r.partial() {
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
	// VerdictCrashed: Pulumi or a provider died.
	VerdictCrashed Verdict = "crashed"
	// VerdictLocked: someone else holds Pulumi's lock.
	VerdictLocked Verdict = "locked"
	// VerdictBlocked: there are creates that a person has to settle.
	VerdictBlocked Verdict = "blocked"
	// VerdictStopped: a rule failed the run, so another try would end the same.
	VerdictStopped Verdict = "stopped"
	// VerdictWithdrawn: nothing was written, and the run is no longer called for.
	VerdictWithdrawn Verdict = "withdrawn"
)

// Result is a runner's last word. It is sent after everything that the runner
// started has ended, so it frees the slot.
type Result struct {
	Verdict Verdict `json:"verdict" enum:"succeeded,failed,cancelled,interrupted,planned,crashed,locked,blocked,stopped,withdrawn"`
	// Message is the error, or the reason why approval is needed.
	Message string        `json:"message,omitempty"`
	Changes change.Counts `json:"changes"`
	// Previewed is true if Changes and the diff are of a plan, and Total if they take in
	// what the job said had been applied before.
	Previewed bool `json:"previewed,omitempty"`
	Total     bool `json:"total,omitempty"`
	// Digest identifies the plan that needs approval.
	Digest string `json:"digest,omitempty" maxLength:"200"`
	// Diff, Outputs, Plan and Inventory say which artifacts were stored.
	Diff      bool `json:"diff,omitempty"`
	Outputs   bool `json:"outputs,omitempty"`
	Plan      bool `json:"plan,omitempty"`
	Inventory bool `json:"inventory,omitempty"`
	// Configured is true if the inventory's details were stored too, with the config.
	Configured bool `json:"configured,omitempty"`
	// KeptDiff names stackrun's own copy of the diff, if it has made one. No runner can set it.
	KeptDiff string `json:"-"`
	// Before and After identify the state as the attempt found and left it, and
	// OutputsDigest the outputs, secret ones included.
	Before        string `json:"before,omitempty" maxLength:"64"`
	After         string `json:"after,omitempty" maxLength:"64"`
	OutputsDigest string `json:"outputsDigest,omitempty" maxLength:"64"`
	// References are the stacks that the state refers to.
	References []string        `json:"references,omitempty" maxItems:"20"`
	Drift      []change.Drift  `json:"drift,omitempty" maxItems:"500"`
	Traced     []change.Traced `json:"traced,omitempty" maxItems:"50"`
	Warnings   []string        `json:"warnings,omitempty" maxItems:"5"`
	// Unlocked is true when none of the attempt's processes has left a lock.
	Unlocked bool `json:"unlocked,omitempty"`
	// Unsettled are the creates that blocked the attempt, or else those of its own
	// that began and were not seen to end.
	Unsettled []Create `json:"unsettled,omitempty" maxItems:"100"`
	Opened

	// WarmHash is set by a runner that would wait for another attempt.
	WarmHash string `json:"warmHash,omitempty" maxLength:"64" doc:"The SHA-256, in hex, of the secret with which the runner will ask for its next attempt."`
}

// Finish records a runner's result.
func (s *State) Finish(attempt, tokenHash string, result Result) error {
	r, a, err := s.claimed(attempt, tokenHash)
	if err != nil {
		return err
	}
	s.closeClaimed(r, a)
	s.takeTraces(r, a, result)
	s.takeReport(r, a, result)
	s.noteOpened(r, result)
	s.keepWarm(r, a, result)
	overlapped := !r.Kind().Writes && s.subject().Writes != a.WritesBefore
	if !overlapped {
		s.noteState(r, a, result)
	}
	options := r.OptionsInForce()

	switch verdict := result.Verdict; {
	case verdict == VerdictCrashed:
		s.crash(r, a, result.Message)
	case verdict == VerdictBlocked && (r.Repair.Settle || len(s.Stack.Interrupted) == 0),
		!r.Kind().Writes && (verdict == VerdictLocked || verdict == VerdictPlanned):
		s.end(r, Failed, result.Message)
	case verdict == VerdictWithdrawn && !a.Wrote:
		s.end(r, Superseded, result.Message)
	case verdict == VerdictFailed && !overlapped && r.Cancel == nil && r.Retries < options.Retries:
		r.State, r.Retries = Queued, r.Retries+1
		r.Retry = &Wait{Gate: GateRetry, Until: s.Env.Now.Add(options.Backoff << (r.Retries - 1)), Reason: Clip(
			fmt.Sprintf("it failed, and gets retry %d of %d: %s", r.Retries, options.Retries, FirstLine(result.Message)), maxEventText)}
	case (verdict == VerdictFailed || verdict == VerdictStopped) && !overlapped:
		s.end(r, Failed, result.Message)
		if desired := *s.Stack.Desired; r.delivers(desired) && s.Stack.Pin == nil && s.lastDeploy() == nil && createChanged(r.Revision, desired) {
			s.deploy(desired, "create changed")
		}
	case verdict == VerdictSucceeded && !overlapped:
		s.end(r, Succeeded, "")
		if r.Kind().FindsDrift && !r.partial() {
			s.noteDrift(r, result.Drift, result.Traced...)
		}
	case r.Cancel != nil:
		s.end(r, Cancelled, "cancelled by "+r.Cancel.By)
	case overlapped:
		s.repeat(r, "the stack was written during the preview")
	case verdict == VerdictBlocked:
		r.State = Queued
	case verdict == VerdictLocked:
		if a.Wrote {
			// Pulumi never got the lock, and its holder is changing the state: a first
			// run has to be planned and approved anew.
			s.Stack.Managed = a.ManagedBefore
		}
		r.State = Queued
		r.Retry = &Wait{Gate: GateRetry, Reason: Clip(result.Message, maxEventText), Until: s.Env.Now.Add(Backoff(a.Number))}
	case verdict == VerdictPlanned:
		s.ask(r, a, result)
	case a.Stopping != "":
		s.end(r, Failed, "stackrun stopped the task because "+a.Stopping)
	default:
		s.repeat(r, cmp.Or(result.Message, "the task was told to stop"))
	}
	if !overlapped {
		s.noteInventory(r, a, result)
	}
	s.Advance()
	return nil
}

// takeReport keeps what a result says that the attempt did and saw.
func (s *State) takeReport(r *Run, a *Attempt, result Result) {
	a.Finished, r.Changes, r.Diff, r.Warnings = true, result.Changes, "", clipAll(result.Warnings, 5, 2*maxEventText)
	if result.Diff {
		r.Diff = cmp.Or(result.KeptDiff, a.ID)
	}
	if r.Premises != nil {
		r.Premises.State = result.Before
	}
	if s.Stack.Record().Previews() {
		if freeze := s.freeze(); freeze != nil {
			r.Warnings = append(r.Warnings, "at the time of this preview a merge would not have deployed, because "+freeze.String())
		}
	}
	r.noteApplied(a, result)
	if !a.Wrote || r.Kind().ByHand {
		return
	}
	r.Outputs = ""
	if result.Outputs {
		r.Outputs = a.ID
	}
	// A failed up may lose outputs for a while, which is no reason to run dependents.
	if result.Verdict == VerdictSucceeded {
		r.SameOutputs = result.OutputsDigest != "" && result.OutputsDigest == s.Stack.OutputsDigest
		s.Stack.OutputsDigest = cmp.Or(result.OutputsDigest, a.ID)
		s.Stack.References = clipAll(result.References, 20, 200)
		if r.Kind().Deploys {
			s.Stack.Warnings = r.Warnings
		}
	}
}

// repeat queues a run again after an attempt that was cut short through no fault of its own.
func (s *State) repeat(r *Run, reason string) {
	r.Repeats++
	if r.Repeats > maxRepeats {
		s.end(r, Failed, fmt.Sprintf("%s, %d times over; to start it again, %s", reason, r.Repeats, r.Again()))
		return
	}
	r.State = Queued
	s.record(r, "queued again: %s", reason)
}
