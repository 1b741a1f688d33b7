package lifecycle

import (
	"fmt"
	"slices"
)

// prove notes code that has been deployed, for the stacks that are promoted from this one.
func (s *Stack) prove(revision Revision) {
	if code := revision.Code; code != "" && len(revision.Target.Settings.Options.Targets) == 0 && (len(s.Proven) == 0 || s.Proven[len(s.Proven)-1] != code) {
		s.Proven = append(slices.DeleteFunc(s.Proven, func(other string) bool { return other == code }), code)
		s.Proven = s.Proven[max(0, len(s.Proven)-maxProven):]
	}
}

// promotionGate holds an up until its code has succeeded on another stack.
func promotionGate(s *State, r *Run) *Wait {
	from, revision := s.Stack.Settings.PromoteFrom, r.Revision
	if from == "" || r.Operation != Up || r.Emergency != "" || r.Purpose == Rollback || r.Purpose == Revert {
		return nil
	}
	if desired := s.Stack.Desired; desired.Fingerprint == revision.Fingerprint {
		// promoteFrom may have been set since the run was queued.
		revision = *desired
	}
	source := s.peer(from)
	if slices.Contains(source.Proven, revision.Needs) || (s.Stack.Deployed != nil && s.Stack.Face().Proven == revision.Code) {
		return nil
	}
	wait := &Wait{Gate: GatePromotion, On: from, Reason: fmt.Sprintf("the code of commit %s has not succeeded on %s yet", Short(revision.Commit), from)}
	if failure := source.failure(); failure != nil && source.Deploying == "" {
		wait.Failed = true
		wait.Reason = fmt.Sprintf("the code of commit %s has not succeeded on %s, whose run %s ended as %s", Short(revision.Commit), from, failure.Run, failure.State)
	}
	return wait
}
