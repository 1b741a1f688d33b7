package lifecycle

import (
	"cmp"
	"fmt"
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

// rotationGate holds a rotation until those of the stacks above it have ended. It carries no new
// code, so it does not wait for the code that is held there. An emergency waits only for the
// emergencies of the stacks that it depends on: a database has to take a password before its users do.
func rotationGate(s *State, r *Run) *Wait {
	above := func(stack Stack) []string {
		if r.Emergency != "" {
			return slices.Clone(stack.Settings.DependsOn)
		}
		return stack.Watched()
	}
	visited := map[string]bool{s.Stack.Name: true}
	// via holds, for each stack above, this one's own upstream that leads to it.
	via := map[string]string{}
	for _, name := range above(s.Stack) {
		via[name] = name
	}
	for names := above(s.Stack); len(names) > 0 && len(visited) <= maxAncestors; names = names[1:] {
		name := names[0]
		if visited[name] {
			continue
		}
		other, wait := s.peer(name), &Wait{Gate: GateRotation, On: name}
		switch ahead, failure := s.anyRun(other.Rotating), other.Unrotated; {
		case ahead != nil && (r.Emergency == "" || ahead.Emergency != ""):
			wait.Reason = fmt.Sprintf("rotation %s of %s goes first", ahead.ID, name)
		case r.Emergency == "" && failure != nil && !failure.At.Before(r.Created):
			wait.Failed, wait.Reason = true, fmt.Sprintf(
				"rotation %s of %s ended as %s; this goes on once that stack deploys, as with `stackrun redeploy %[2]s`", failure.Run, name, failure.State)
		}
		if wait.Reason != "" {
			return wait.through(via[name], "it comes after")
		}
		for _, next := range above(other) {
			via[next] = cmp.Or(via[next], via[name])
		}
		visited[name], names = true, append(names, above(other)...)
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
