package protocol

import "github.com/stackrun/stackrun/internal/lifecycle"

// The states of a stack that are neither a [lifecycle.Health], a run's state nor [Pinned].
const (
	// Held is said of a stack whose run cannot go on by itself.
	Held      = "held"
	Destroyed = "destroyed"
	Removed   = "removed"
)

// StatesOf returns the word for each state that a stack is in, the most pressing first.
func StatesOf(s Stack) (states []string) {
	for _, need := range s.Needs {
		states = append(states, need.State)
	}
	switch run := s.Current; {
	case run != nil && run.State == lifecycle.AwaitingApproval:
	case run != nil && (run.Blocked || s.HeldBy != ""):
		states = append(states, Held)
	case run != nil:
		states = append(states, string(run.State))
	case s.Destroyed:
		states = append(states, Destroyed)
	case s.Removed:
		states = append(states, Removed)
	case len(states) == 0:
		states = append(states, string(s.State))
	}
	return states
}

// SpellStates joins a stack's states for people, with the name of the stack that holds it, if one does.
func SpellStates(states []string, heldBy string) (text string) {
	for i, state := range states {
		if i > 0 {
			text += ", "
		}
		if text += state; state == Held && heldBy != "" {
			text += " by " + heldBy
		}
	}
	return text
}

// Word is the run's state for people. A check that found drift has succeeded, but that is not its news.
func (r Run) Word() string {
	if r.FoundDrift() {
		return string(lifecycle.HealthDrifted)
	}
	return string(r.State)
}
