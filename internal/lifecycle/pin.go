package lifecycle

import (
	"fmt"
	"slices"
)

// Pin keeps a stack at what a rollback or a hotfix deployed.
type Pin struct {
	Request
	Run string `json:"run"`
	// Hotfix is set unless it is a rollback's.
	Hotfix *HotfixPin `json:"hotfix,omitempty"`
	// Outlasted is true once a pause has ended while it was there; see [State.Resume].
	Outlasted bool `json:"outlasted,omitempty"`
}

// String returns words that can follow "the stack is".
func (p Pin) String() string {
	if p.Hotfix != nil {
		return "pinned by hotfix " + p.Run
	}
	return "pinned by rollback " + p.Run
}

func (p Pin) deed() string {
	if p.Hotfix != nil {
		return p.By + " deployed a hotfix"
	}
	return p.By + " rolled the stack back"
}

// pinned says that the stack is pinned, and how that ends.
func (s Stack) pinned() string {
	return fmt.Sprintf("it is %s%s; `stackrun unpin %s` deploys its latest commit", s.Pin, s.Pin.Until(), s.Name)
}

func (s *State) notifyPinned(commit string) {
	s.notify(commit, "", StatusCancelled, "Pinned, not deployed: "+s.Stack.Pin.deed())
}

// Rollback queues an up of an earlier run's commit, config and inputs, which waits for
// approval, and pins the stack.
func (s *State) Rollback(to *Run, request RunRequest) (*Run, error) {
	if to.Stack != s.Stack.Name || !to.Delivered() {
		return nil, Refuse("run %s did not deploy all of stack %s; choose an up that succeeded from `stackrun runs %[2]s`", to.ID, s.Stack.Name)
	}
	if !s.Stack.samePlace(to.Revision) {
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
	s.pin(r, nil)
	s.Advance()
	return r, nil
}

// samePlace reports whether a revision writes the state that Git asks for, under the same profile.
func (s Stack) samePlace(revision Revision) bool {
	desired := s.Desired.Target
	return revision.Target.State() == desired.State() && revision.Target.Settings.Profile == desired.Settings.Profile
}

// pin pins the stack for a run, and ends the waiting ups that would undo it.
func (s *State) pin(r *Run, hotfix *HotfixPin) {
	stack := &s.Stack
	pin := &Pin{Request: Request{r.By, s.Env.Now}, Run: r.ID, Hotfix: hotfix}
	if stack.Pin != nil {
		stack.Beneath, pin.Outlasted = append(stack.Beneath, *stack.Pin), stack.Pin.Outlasted
	}
	stack.Pin = pin
	for _, other := range s.open() {
		if other != r && other.Operation == Up && other.Purpose != Rotation && other.State.Waiting() {
			s.end(other, Superseded, "the stack is "+pin.String())
			stack.Behind = stack.Behind || !other.Kind().Apart()
		}
	}
}

// precedesPin reports whether a run was queued before the pin's own, which has yet to end.
func (s *State) precedesPin(r *Run) bool {
	return slices.Index(s.Runs, r) < slices.Index(s.Runs, s.Run(s.Stack.Pin.Run))
}

// Unpin lifts a pin, if there is one, and deploys what Git asks for.
func (s *State) Unpin(by string) {
	if s.Stack.Pin != nil {
		s.lift(by, by+" unpinned the stack")
	}
	s.Advance()
}

func (s *State) lift(by, why string) {
	s.audit(by, "unpin", nil, "it was %s; %s", s.Stack.Pin, why)
	s.Stack.Pin, s.Stack.Beneath = nil, nil
	s.restartTTL()
	s.catchUp(why)
}

// settlePins drops the pin of a run that has ended and changed nothing, and the pins beneath
// one that is there to stay.
func (s *State) settlePins() {
	stack := &s.Stack
	if stack.Pin == nil {
		return
	}
	var pins []Pin
	for _, pin := range append(slices.Clone(stack.Beneath), *stack.Pin) {
		switch r := s.Run(pin.Run); {
		case r == nil || r.State == Succeeded || r.Wrote():
			pins = []Pin{pin}
		case !r.State.Final():
			pins = append(pins, pin)
		}
	}
	if last := len(pins) - 1; last >= 0 {
		stack.Pin, stack.Beneath = &pins[last], pins[:last:last]
		return
	}
	run := stack.Pin.Run
	stack.Pin, stack.Beneath = nil, nil
	if stack.Behind {
		s.catchUp("run " + run + " changed nothing, and so pins nothing")
	}
}

// catchUp deploys what Git came to ask for while the stack was pinned.
func (s *State) catchUp(why string) {
	// A broken stack stays behind, so that the push which mends it deploys.
	s.Stack.Behind = s.Stack.Held(Broken)
	if s.Stack.Desired != nil && !s.Stack.Behind && !s.Stack.Held(Removed) {
		via := s.Stack.Decision.Via
		s.deploy(*s.Stack.Desired, why)
		s.Stack.Decision.Via = via
		s.showOnRelisting()
	}
}
