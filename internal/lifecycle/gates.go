package lifecycle

import (
	"fmt"
	"slices"
	"time"
)

// Gate names a reason for which a run can wait.
type Gate string

// The gates.
const (
	GateAttention Gate = "attention"
	GateCapacity  Gate = "capacity"
	GateApproval  Gate = "approval"
	GateRetry     Gate = "retry"
	GateSlot      Gate = "slot"
)

// Wait is a gate's reason for holding a run.
type Wait struct {
	Gate   Gate   `json:"gate"`
	Reason string `json:"reason"`
	// Until is when to look again. Zero means that only an event can open the gate.
	Until time.Time `json:"until,omitzero"`
}

// gates are asked in this order. The first that returns a wait holds the run.
var gates = []func(*State, *Run) *Wait{attentionGate, approvalGate, retryGate, slotGate, capacityGate}

// NeedsPerson reports whether a run is waiting for something that only a person can do.
func (r *Run) NeedsPerson() bool {
	return r.Wait != nil && (r.Wait.Gate == GateApproval || r.Wait.Gate == GateAttention)
}

// attentionGate keeps writers away while resources may exist that the state does
// not know: an up would create them a second time, and a destroy would miss them.
func attentionGate(s *State, r *Run) *Wait {
	if len(s.Stack.Interrupted) == 0 || !r.Operation.Writes() || r.Repair.Settle {
		return nil
	}
	return &Wait{Gate: GateAttention, Reason: fmt.Sprintf(
		"%d interrupted create(s) may or may not exist; `stackrun explain %s` says how to settle them", len(s.Stack.Interrupted), s.Stack.Name)}
}

// capacityGate is the last, so that a run which gets a place starts at once.
func capacityGate(s *State, r *Run) *Wait {
	if s.Env.Admit == nil {
		return nil
	}
	refusal := s.Env.Admit(r)
	if refusal == "" {
		return nil
	}
	// A freed place wakes the run. The time is for a cap that has been raised.
	wait := &Wait{Gate: GateCapacity, Reason: refusal, Until: s.Env.Now.Add(maxBackoff)}
	if r.Wait != nil && r.Wait.Gate == GateCapacity && r.Wait.Until.After(s.Env.Now) {
		wait.Until = r.Wait.Until
	}
	return wait
}

func approvalGate(_ *State, r *Run) *Wait {
	if r.Approval == nil || r.Approval.Granted != nil {
		return nil
	}
	return &Wait{Gate: GateApproval, Reason: fmt.Sprintf(
		"%s; read `stackrun show %s`, then `stackrun approve %[2]s`", r.Approval.Reason, r.ID)}
}

func retryGate(s *State, r *Run) *Wait {
	if r.Retry != nil && s.Env.Now.Before(r.Retry.Until) {
		return r.Retry
	}
	return nil
}

// slotGate keeps to one writer, and keeps writers in the order in which they
// were asked for. A preview takes no slot, but waits for a writer at work,
// whose changes would make it stale.
func slotGate(s *State, r *Run) *Wait {
	if s.Stack.Slot != "" {
		return &Wait{Gate: GateSlot, Reason: fmt.Sprintf("run %s is using the stack", s.Stack.Slot)}
	}
	for _, earlier := range s.open() {
		if earlier == r || !r.Operation.Writes() {
			break
		}
		if earlier.State == Queued && earlier.Operation.Writes() && !earlier.NeedsPerson() {
			return &Wait{Gate: GateSlot, Reason: fmt.Sprintf("run %s goes first", earlier.ID)}
		}
	}
	return nil
}

// Advance applies whatever has become due and starts the runs that can start.
// Every event ends with it; on its own it is the event "time has passed".
func (s *State) Advance() {
	for _, r := range s.open() {
		s.expireUnclaimed(r)
		s.supersedeIfStale(r)
	}
	s.mendIfUnchecked()
	if holder := s.Run(s.Stack.Slot); holder != nil && !holder.State.Active() {
		s.Stack.Slot = ""
	}
	for _, r := range s.open() {
		if r.State.Waiting() {
			s.walkGates(r)
		}
	}
	s.Stack.Open = nil
	for _, r := range s.Runs {
		if !r.State.Final() {
			s.Stack.Open = append(s.Stack.Open, r.ID)
		}
		s.report(r)
	}
}

// supersedeIfStale ends a waiting up that Git no longer asks for.
func (s *State) supersedeIfStale(r *Run) {
	switch desired := s.Stack.Desired; {
	case r.Operation != Up || !r.State.Waiting():
	case s.Stack.Held(Removed):
		s.end(r, Superseded, "the stack was removed from stackrun.yaml")
	case r.Revision.Fingerprint != desired.Fingerprint:
		s.end(r, Superseded, fmt.Sprintf("commit %s took its place", Short(desired.Commit)))
	}
}

func (s *State) walkGates(r *Run) {
	for _, gate := range gates {
		if wait := gate(s, r); wait != nil {
			if r.Wait == nil || r.Wait.Reason != wait.Reason {
				s.record(r, "waiting: %s", wait.Reason)
			}
			r.Wait = wait
			return
		}
	}
	s.start(r)
}

func (s *State) start(r *Run) {
	number := 1
	if n := len(r.Attempts); n > 0 {
		number = r.Attempts[n-1].Number + 1
	}
	if len(r.Attempts) >= maxAttempts {
		// An attempt that never ran left no log, so it is the one to forget.
		oldest := max(0, slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.Claimed.IsZero() }))
		r.Attempts = slices.Delete(r.Attempts, oldest, oldest+1)
	}
	r.Attempts = append(r.Attempts, Attempt{
		ID: AttemptID(r.ID, number), Number: number, State: Launching, Created: s.Env.Now, Code: s.Env.NewCode(),
	})
	r.State, r.Wait, r.Retry = Starting, nil, nil
	if r.Operation.Writes() {
		s.Stack.Slot = r.ID
	}
	s.record(r, "starting attempt %d", number)
}
