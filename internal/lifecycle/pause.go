package lifecycle

import (
	"fmt"
	"slices"
)

// Overrides are the ways in which people keep one stack from following Git. With a [Freeze]
// they are three separate holds, and lifting one leaves the others.
type Overrides struct {
	Pause *Pause `json:"pause,omitempty"`
	Pin   *Pin   `json:"pin,omitempty"`
	// Beneath are the earlier pins, oldest first, that return if the later ones come to nothing.
	Beneath []Pin `json:"beneath,omitempty"`
	// Behind is true when a pin has kept something from being deployed.
	Behind bool `json:"behind,omitempty"`
}

// Pause keeps a stack from deploying.
type Pause struct {
	Request
	Reason string `json:"reason,omitempty"`
}

// Pause keeps deploys from beginning. One that has begun goes on.
func (s *State) Pause(by, reason string) {
	s.Stack.Pause = &Pause{Request{by, s.Env.Now}, Clip(reason, maxEventText/2)}
	s.audit(by, "pause", nil, "%s", reason)
	s.announceHold(TopicPaused, by, s.Stack.Pause.Reason)
	s.Advance()
}

// Unpause lifts a pause, if there is one.
func (s *State) Unpause(by string) {
	stack := &s.Stack
	if stack.Pause == nil {
		return
	}
	stack.Pause = nil
	if stack.Pin != nil {
		stack.Pin.Outlasted = true
	}
	for i := range stack.Beneath {
		stack.Beneath[i].Outlasted = true
	}
	s.restartTTL()
	s.audit(by, "resume", nil, "")
	s.announceHold(TopicResumed, by, "")
	s.Advance()
}

// Resume lifts a pause. On a stack that has only been rolled back it can mean nothing but
// the pin, so it lifts that. After a pause it could be from a second person who wants to end
// the same pause and knows of no rollback.
func (s *State) Resume(by string) error {
	switch pin := s.Stack.Pin; {
	case s.Stack.Pause != nil || pin == nil:
		s.Unpause(by)
		return nil
	case pin.Hotfix != nil || pin.Outlasted || slices.ContainsFunc(s.Stack.Beneath, func(p Pin) bool { return p.Hotfix != nil }):
		return Refuse("stack %s is not paused, but %s", s.Stack.Name, s.Stack.pinned())
	default:
		s.Unpin(by)
		return nil
	}
}

func pausedGate(s *State, _ *Run) *Wait {
	pause := s.Stack.Pause
	if pause == nil {
		return nil
	}
	return &Wait{Gate: GatePaused, Reason: fmt.Sprintf("%s paused the stack; `stackrun resume %s` lets it go on", pause.By, s.Stack.Name)}
}
