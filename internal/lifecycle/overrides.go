package lifecycle

import "slices"

// Overrides are the ways in which people keep a stack from following Git.
type Overrides struct {
	Pause *Pause `json:"pause,omitempty"`
	Pin   *Pin   `json:"pin,omitempty"`
	// Behind is true when a pin has kept something from being deployed.
	Behind bool `json:"behind,omitempty"`
}

// Pause keeps a stack from deploying.
type Pause struct {
	Request
	Reason string `json:"reason,omitempty"`
}

// Pin keeps a stack at what a rollback deployed.
type Pin struct {
	Request
	Run string `json:"run"`
}

// Pause keeps deploys from beginning. One that has begun goes on.
func (s *State) Pause(by, reason string) {
	s.Stack.Pause = &Pause{Request{by, s.Env.Now}, Clip(reason, maxEventText/2)}
	s.audit(by, "pause", nil, "%s", reason)
	s.Advance()
}

// Resume lifts a pause, or else a pin. Whoever ends a pause may not know of a rollback,
// and must not undo it by the way.
func (s *State) Resume(by string) {
	switch {
	case s.Stack.Pause != nil:
		s.Stack.Pause = nil
		s.restartTTL()
		s.audit(by, "resume", nil, "")
	case s.Stack.Pin != nil:
		s.Stack.Pin = nil
		s.restartTTL()
		s.audit(by, "resume", nil, "")
		s.catchUp(by + " resumed the stack")
	}
	s.Advance()
}

// Rollback queues an up of an earlier run's commit and config, which waits for
// approval, and pins the stack.
func (s *State) Rollback(to *Run, request RunRequest) (*Run, error) {
	if to.Stack != s.Stack.Name || !to.Delivered() {
		return nil, Refuse("run %s did not deploy all of stack %s; choose an up that succeeded from `stackrun runs %[2]s`", to.ID, s.Stack.Name)
	}
	if desired := s.Stack.Desired.Target; to.Revision.Target.State() != desired.State() || to.Revision.Target.Settings.Profile != desired.Settings.Profile {
		return nil, Refuse("stack %s has changed its backend or profile since run %s; revert the commit in Git instead", s.Stack.Name, to.ID)
	}
	if i := slices.IndexFunc(s.open(), func(r *Run) bool { return r.Purpose == Rollback }); i >= 0 {
		return nil, Refuse("run %s is already rolling back; wait for it, or run `stackrun cancel %[1]s`", s.open()[i].ID)
	}
	request.Because = request.By + " rolled back to run " + to.ID
	r, err := s.enqueue(Up, Rollback, &to.Revision, request)
	if err != nil {
		return nil, err
	}
	r.RollbackTo, r.Commits = to.ID, nil
	if s.Stack.Pin == nil {
		s.Stack.Pin = &Pin{Request{request.By, s.Env.Now}, r.ID}
	}
	for _, other := range s.open() {
		if other != r && other.Operation == Up && other.State.Waiting() {
			s.end(other, Superseded, "the stack is pinned by rollback "+r.ID)
			s.Stack.Behind = true
		}
	}
	s.Advance()
	return r, nil
}

// unpin undoes the pin of a rollback that changed nothing.
func (s *State) unpin() {
	pin := s.Stack.Pin
	if pin == nil {
		return
	}
	if r := s.Run(pin.Run); r != nil && r.State.Final() && r.State != Succeeded && !r.Wrote() {
		s.Stack.Pin = nil
		if s.Stack.Behind {
			s.catchUp("rollback " + r.ID + " changed nothing")
		}
	}
}

// catchUp deploys what Git came to ask for while the stack was pinned.
func (s *State) catchUp(why string) {
	// A broken stack stays behind, so that the push which mends it deploys.
	s.Stack.Behind = s.Stack.Held(Broken)
	if s.Stack.Desired != nil && !s.Stack.Behind && !s.Stack.Held(Removed) {
		s.deploy(*s.Stack.Desired, why)
	}
}
