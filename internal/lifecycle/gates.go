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
	GateCommit     Gate = "commit"
	GateUnpromoted Gate = "unpromoted"
	GatePaused     Gate = "paused"
	GateFreeze     Gate = "freeze"
	GateAttention  Gate = "attention"
	GateWindow     Gate = "window"
	GateUpstream   Gate = "upstream"
	GateRotation   Gate = "rotation"
	GatePromotion  Gate = "promotion"
	GateCapacity   Gate = "capacity"
	GateInquiry    Gate = "inquiry"
	GateApproval   Gate = "approval"
	GateRetry      Gate = "retry"
	GateSlot       Gate = "slot"
)

// Wait is a gate's reason for holding a run.
type Wait struct {
	Gate   Gate   `json:"gate"`
	Reason string `json:"reason"`
	// Until is when to look again. Zero means that only an event can open the gate.
	Until time.Time `json:"until,omitzero"`
	// On names the stack that it is for, if it is for one. Failed is true if that
	// stack has failed, so that the wait will not end by itself.
	On     string `json:"on,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	// Root names the stack that has failed, if On only waits for that one in its turn. Reason
	// does not, since those who may see this stack need not know of that one.
	Root string `json:"root,omitempty"`
	// Through names the stack's own upstream, if On is further up. Reason then names only
	// that one, and Beyond is the reason for those who may see On.
	Through string `json:"through,omitempty"`
	Beyond  string `json:"beyond,omitempty"`
}

// Gating is what stands between a run and its next attempt.
type Gating struct {
	// Wait is what the gates last said, and Retry the pause after an attempt that failed.
	Wait  *Wait `json:"wait,omitempty"`
	Retry *Wait `json:"retry,omitempty"`
	// Approval is its latest plan that needed one, and Plans counts those plans.
	Approval *Approval `json:"approval,omitempty"`
	Plans    int       `json:"plans,omitempty"`
	Cancel   *Request  `json:"cancel,omitempty"`
	// Unpromoted is set if the run gets around promotion, and has changes that would be held by it.
	Unpromoted *Unpromoted `json:"unpromoted,omitempty"`
}

// gates are asked in this order. The first that returns a wait holds the run. One that
// has a name is asked only if [Run.heeds] says so.
var gates = []struct {
	name Gate
	ask  func(*State, *Run) *Wait
}{
	{GateCommit, commitGate}, {GateUnpromoted, unpromotedGate},
	{GatePaused, pausedGate}, {GateFreeze, freezeGate}, {GateAttention, attentionGate}, {"", approvalGate}, {GateWindow, windowGate},
	{GateUpstream, upstreamGate}, {GateRotation, rotationGate}, {"", dependentsGate}, {GatePromotion, promotionGate},
	{"", journalGate}, {"", retryGate}, {"", subjectGate}, {"", slotGate}, {"", capacityGate},
}

// passedInEmergency are the gates that hold no emergency, whatever its kind.
var passedInEmergency = []Gate{GateFreeze, GateWindow, GateUpstream, GatePromotion}

// heeds reports whether a gate can hold the run.
func (r *Run) heeds(gate Gate) bool {
	return slices.Contains(r.Kind().Gates, gate) && (r.Emergency == "" || !slices.Contains(passedInEmergency, gate))
}

// HoldOn says which of a pause and a freeze would keep a run from going on, or returns "".
func (s *State) HoldOn(r *Run) string {
	for _, gate := range gates {
		if (gate.name == GatePaused || gate.name == GateFreeze) && r.heeds(gate.name) {
			if wait := gate.ask(s, r); wait != nil {
				return wait.Reason
			}
		}
	}
	return ""
}

// Held reports whether a run is waiting for a person, a date or another stack, as
// opposed to its turn or an answer from Git.
func (g Gating) Held() bool {
	return g.Wait != nil && !g.asksGit() && !slices.Contains([]Gate{GateInquiry, GateRetry, GateSlot, GateCapacity}, g.Wait.Gate)
}

func (g Gating) asksGit() bool {
	return g.Wait != nil && (g.Wait.Gate == GateCommit || g.Wait.Gate == GateUnpromoted)
}

// NeedsPerson reports whether a run is held by anything but a stack that is under way.
func (g Gating) NeedsPerson() bool { return g.Held() && (g.Wait.On == "" || g.Wait.Failed) }

// attentionGate keeps writers away while resources may exist that the state does
// not know: an up would create them a second time, and a destroy would miss them.
func attentionGate(s *State, r *Run) *Wait {
	if len(s.Stack.Interrupted) == 0 || r.Repair.Settle {
		return nil
	}
	return &Wait{Gate: GateAttention, Reason: fmt.Sprintf(
		"%s may or may not exist; `stackrun explain %s` says what to do", Count(len(s.Stack.Interrupted), "interrupted create"), s.Stack.Name)}
}

// capacityGate is the last, so that a run which gets a place starts at once.
func capacityGate(s *State, r *Run) *Wait {
	if s.Env.Admit == nil || r.Kind().ByHand {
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
	for _, earlier := range s.inTurn() {
		// A run that waits for a lock would never let the command that releases it have its turn.
		if earlier == r || !r.Kind().Writes || (r.unlocks() && retryGate(s, earlier) != nil) {
			break
		}
		if earlier.State == Queued && earlier.Kind().Writes && !earlier.Held() {
			return &Wait{Gate: GateSlot, Reason: fmt.Sprintf("run %s goes first", earlier.ID)}
		}
	}
	return nil
}

func (s *State) walkGates(r *Run) {
	for _, gate := range gates {
		if gate.name != "" && !r.heeds(gate.name) {
			continue
		}
		if wait := gate.ask(s, r); wait != nil {
			if r.Wait == nil || r.Wait.Reason != wait.Reason {
				s.record(r, "waiting: %s", wait.Reason)
			}
			begins := r.Wait == nil || r.Wait.Gate != wait.Gate
			r.Wait = wait
			s.Stack.Reread = s.Stack.Reread || (begins && r.asksGit())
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
		WritesBefore: s.subject().Writes,
	})
	s.offer(r, r.Current())
	r.State, r.Wait, r.Retry = Starting, nil, nil
	if r.Kind().Writes {
		s.Stack.Slot = r.ID
	}
	if r.Kind().TakesOutputs && !r.partial() {
		r.Inputs, s.Stack.InputsTried = s.Stack.Inputs, s.Stack.Inputs
	}
	s.record(r, "starting attempt %d", number)
}
