package lifecycle

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

const (
	// maxAncestors bounds how many stacks a gate reads. Beyond it, order still holds
	// between neighbours, but the tip of a diamond may run twice.
	maxAncestors = 200
	maxProven    = 50
)

// Published is what a stack keeps for other stacks to read.
type Published struct {
	// Deploying names an open up or destroy.
	Deploying string `json:"deploying,omitempty"`
	// HeldBy names the stack whose failure holds that run, however far above it is.
	HeldBy string `json:"heldBy,omitempty"`
	// Outputs names the last attempt that may have changed the outputs. If it did not
	// store them, they are not known. OutputsDigest identifies them.
	Outputs       string `json:"outputs,omitempty"`
	OutputsDigest string `json:"outputsDigest,omitempty"`
	// Proven lists the code that has succeeded, oldest first.
	Proven []string `json:"proven,omitempty"`
	// Provers holds, for each of those, the last run to deploy it. Its inputs go with the code.
	Provers map[string]string `json:"provers,omitempty"`
	// Rotating names an open rotation. Unrotated is the last one, if it did not succeed
	// and no up has since.
	Rotating  string   `json:"rotating,omitempty"`
	Unrotated *Outcome `json:"unrotated,omitempty"`
}

// Upstreams is what a stack has heard from those that it depends on.
type Upstreams struct {
	// Seen holds the OutputsDigest of each upstream. Inputs counts their changes, of
	// which the last was ChangedInput's, and InputsTried those that have had an up.
	Seen         map[string]string `json:"seen,omitempty"`
	Inputs       int64             `json:"inputs,omitempty"`
	InputsTried  int64             `json:"inputsTried,omitempty"`
	ChangedInput string            `json:"changedInput,omitempty"`
	// References are the stacks that its state refers to, whether or not it depends on them.
	References []string `json:"references,omitempty"`
}

func (u *Upstreams) see(upstream, digest string) (changed bool) {
	seen, known := u.Seen[upstream]
	changed = known && seen != digest
	if changed {
		u.Inputs, u.ChangedInput = u.Inputs+1, upstream
	}
	if u.Seen == nil {
		u.Seen = map[string]string{}
	}
	u.Seen[upstream] = digest
	return changed
}

// untry takes back the try that a rollback, a hotfix or a rotation counted as, when it has
// changed nothing. Its end shows on no commit, so the new outputs would be forgotten.
func (s *Stack) untry(r *Run) {
	if s.Attempted != nil && r.Inputs == s.InputsTried {
		s.InputsTried = min(s.InputsTried, s.Attempted.Inputs)
	}
}

// PeerView is what other stacks' gates see of a stack. They are woken when it changes.
type PeerView struct {
	Deploying, HeldBy, Rotating, Failed, Outputs, Proven, Prover string
	Inputs                                                       int64
	Heard                                                        int
	// Holds is true while the stack keeps those that it depends on from being destroyed.
	Holds bool
}

// PeerView returns the stack as others see it.
func (s Stack) PeerView() PeerView {
	view := PeerView{
		Deploying: s.Deploying, HeldBy: s.HeldBy, Rotating: s.Rotating, Outputs: s.OutputsDigest, Inputs: s.Inputs, Heard: len(s.Seen), Holds: s.Exists() || s.Slot != "",
	}
	if failure := s.failure(); failure != nil {
		view.Failed = failure.Run
	}
	if len(s.Proven) > 0 {
		view.Proven = s.Proven[len(s.Proven)-1]
		view.Prover = s.Provers[view.Proven]
	}
	return view
}

// Watched returns the stacks whose changes this one has to hear of.
func (s Stack) Watched() []string {
	if s.Gone || s.Record().Previews() || (s.Held(Removed) && (!s.Settings.DestroyOnRemove || s.Hold.Renamed)) {
		return nil
	}
	names := slices.Clone(s.Settings.DependsOn)
	if from := s.Settings.PromoteFrom; from != "" && !slices.Contains(names, from) {
		names = append(names, from)
	}
	return names
}

// peer returns another stack, or an empty one if there is none of that name.
func (s *State) peer(name string) Stack {
	if s.Env.Peer == nil {
		return Stack{}
	}
	return s.Env.Peer(name)
}

// followUpstreams notes the outputs that have changed, and sees to it that an up
// follows. It waits for a writer at work, whose end comes here again.
func (s *State) followUpstreams() {
	stack := &s.Stack
	if stack.Slot != "" || stack.Desired == nil || stack.Held(Removed) {
		return
	}
	maps.DeleteFunc(stack.Seen, func(name, _ string) bool { return !slices.Contains(stack.Settings.DependsOn, name) })
	for _, name := range stack.Settings.DependsOn {
		upstream := s.peer(name)
		if stack.see(name, upstream.OutputsDigest) && upstream.Deployed != nil && upstream.Deployed.Purpose == Rotation {
			s.followRotation(name)
		}
	}
	// A stack that was destroyed on purpose stays so.
	wanted := stack.Attempted != nil && stack.Attempted.Operation == Up && stack.Hold == nil && stack.Pin == nil && !stack.Settings.PreviewOnly
	coming := slices.ContainsFunc(s.open(), func(r *Run) bool { return r.Kind().Deploys && r.Purpose != Revert })
	if wanted && stack.Inputs > stack.InputsTried && !coming {
		why := "the outputs of " + stack.ChangedInput + " changed"
		r := s.newRun(Up, *stack.Desired, Cause{Kind: CauseUpstream, Stack: stack.ChangedInput}, "", why)
		s.decide(stack.Desired.Commit, r.ID, "%s", why)
	}
}

// upstreamGate holds an up until every stack above it has settled. Looking only at
// the nearest would not do: one of those may be about to run because of its own.
func upstreamGate(s *State, _ *Run) *Wait {
	// Each stack is read after those below it. One that has caught up with what its
	// upstream shows later was therefore not left behind in between.
	below, visited := []Stack{s.Stack}, map[string]bool{s.Stack.Name: true}
	// via holds, for each stack above, this one's own upstream that leads to it.
	via := map[string]string{}
	for _, name := range s.Stack.Settings.DependsOn {
		via[name] = name
	}
	for ; len(below) > 0 && len(visited) <= maxAncestors; below = below[1:] {
		child := below[0]
		for _, name := range child.Settings.DependsOn {
			if name == s.Stack.Name {
				// Two repositories that are pushed at once can close a cycle unseen.
				continue
			}
			via[name] = cmp.Or(via[name], via[child.Name])
			upstream := s.peer(name)
			wait := &Wait{Gate: GateUpstream, On: name}
			switch ahead, failure := upstream.Deploying, upstream.failure(); {
			case upstream.Settings.PreviewOnly && ahead == "":
				// Something else deploys it.
				continue
			case ahead != "":
				wait.Reason = fmt.Sprintf("it depends on %s, whose run %s goes first", name, ahead)
				s.passFailureOn(wait, upstream, "it depends on")
			case failure != nil:
				wait.Failed = true
				wait.Reason = fmt.Sprintf("it depends on %s, whose run %s ended as %s; it goes on once that stack deploys", name, failure.Run, failure.State)
			case upstream.Deployed == nil:
				wait.Reason = fmt.Sprintf("it depends on %s, which is not deployed", name)
			case child.Name != s.Stack.Name && child.Seen[name] != upstream.OutputsDigest:
				wait.On, wait.Reason = child.Name, fmt.Sprintf("it depends on %s, which has yet to hear of new outputs", child.Name)
			default:
				if child.Name == s.Stack.Name && s.Stack.Slot == "" {
					// It may have settled since this stack last looked.
					s.Stack.see(name, upstream.OutputsDigest)
				}
				// A removed stack no longer follows its own upstreams.
				if !visited[name] && !upstream.Held(Removed) {
					visited[name], below = true, append(below, upstream)
				}
				continue
			}
			return wait.through(via[wait.On], "it depends on")
		}
	}
	return nil
}

// dependentsGate makes a stack that is going away wait for those that use it.
func dependentsGate(s *State, r *Run) *Wait {
	if !r.Kind().TearsDown || s.Env.Watchers == nil {
		return nil
	}
	for _, name := range s.Env.Watchers() {
		if other := s.peer(name); slices.Contains(other.Settings.DependsOn, s.Stack.Name) && other.PeerView().Holds {
			return &Wait{Gate: GateUpstream, On: name, Reason: name + " depends on it, and has to be destroyed first"}
		}
	}
	return nil
}
