package lifecycle

import (
	"cmp"
	"slices"
)

// Redeploy queues a rotation: an up of the code and inputs that are deployed, which gives
// them today's secrets. One that is still waiting serves, since it has yet to read them.
func (s *State) Redeploy(request RunRequest) (*Run, error) {
	if s.Stack.Deployed == nil {
		return nil, Refuse("stack %s is not deployed, so there is nothing to deploy again; `stackrun explain %[1]s` says why", s.Stack.Name)
	}
	waiting := s.waitingRotation()
	// A plan that has been made does not show the secret's new value.
	serves := waiting != nil && waiting.Approval == nil && (request.Emergency == "" || waiting.Emergency != "")
	// An up at work has read the old value, and would take the place of a rotation older than its claim.
	if serves && s.Stack.Slot == "" {
		return waiting, nil
	}
	r, err := s.enqueue(Up, Rotation, s.deployedRevision(), request)
	if err != nil {
		return nil, err
	}
	r.Commits = nil
	if serves {
		r.Emergency = cmp.Or(r.Emergency, waiting.Emergency)
	}
	if waiting != nil {
		s.end(waiting, Superseded, "run "+r.ID+" took its place")
		waiting.SupersededBy = r.ID
	}
	s.Advance()
	return r, nil
}

func (s *State) waitingRotation() *Run {
	open := s.open()
	if i := slices.IndexFunc(open, func(r *Run) bool { return r.Purpose == Rotation && r.State.Waiting() }); i >= 0 {
		return open[i]
	}
	return nil
}

// followRotation passes on a rotation that has changed an upstream's outputs, such as a
// connection string. An ordinary up could be held by code that has nothing to do with it.
func (s *State) followRotation(upstream string) {
	stack := s.Stack
	if stack.Deployed == nil || stack.Settings.PreviewOnly || s.waitingRotation() != nil {
		return
	}
	r := s.newRun(Up, *s.deployedRevision(), Cause{Kind: CauseUpstream, Stack: upstream}, "", "a rotation changed the outputs of "+upstream)
	r.Purpose, r.Commits = Rotation, nil
}

// moveRotations keeps the waiting rotations from undoing an up that has just succeeded.
func (s *State) moveRotations(deployed *Run) {
	claimed := deployed.Attempts[len(deployed.Attempts)-1].Claimed
	for _, r := range s.open() {
		switch {
		case r.Purpose != Rotation:
		case claimed.After(r.Created) && deployed.Inputs == s.Stack.Inputs:
			s.end(r, Superseded, "run "+deployed.ID+" has deployed the new secrets")
			r.SupersededBy = deployed.ID
		case !r.Revision.SameAs(deployed.Revision):
			r.Revision, r.State, r.Approval = deployed.Revision, Queued, nil
			s.record(r, "it now deploys commit %s, as run %s did", Short(r.Revision.Commit), deployed.ID)
		}
	}
}

// noteRotation tells the rotations below the stack how its own has ended.
func (p *Published) noteRotation(r *Run) {
	if r.State != Succeeded {
		p.Unrotated = &Outcome{Run: r.ID, Operation: r.Operation, State: r.State, Commit: r.Revision.Commit, At: r.Ended}
	}
}
