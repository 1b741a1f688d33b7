package lifecycle

import (
	"cmp"
	"slices"
	"strings"
)

// CauseKind is what sort of thing started a run.
type CauseKind string

// The kinds of cause.
const (
	// CausePush: Git asks for the revision, on a branch, a tag or a request.
	CausePush     CauseKind = "push"
	CausePerson   CauseKind = "person"
	CauseSchedule CauseKind = "schedule"
	CauseEvent    CauseKind = "event"
	CauseUpstream CauseKind = "upstream"
	CauseCrash    CauseKind = "crash"
	CauseDrift    CauseKind = "drift"
	// CauseTeardown: the stack has been removed, or its TTL has ended.
	CauseTeardown CauseKind = "teardown"
)

// Cause is why a run exists. A run that was stored without one has only its reason.
type Cause struct {
	Kind CauseKind `json:"kind"`
	// Stack is the upstream whose outputs changed.
	Stack string `json:"stack,omitempty"`
	// Run is the one that crashed, that found drift, or that a person repeats.
	Run string `json:"run,omitempty"`
}

// FollowsOutputsOf reports whether the run was started by new outputs of a stack.
func (r *Run) FollowsOutputsOf(upstream string) bool {
	if r.Cause.Kind == "" {
		return r.Reason == "the outputs of "+upstream+" changed"
	}
	return r.Cause.Kind == CauseUpstream && r.Cause.Stack == upstream
}

// rollbackTarget returns the run that a rollback goes back to, or "" if that is not known.
func (r *Run) rollbackTarget() string {
	if r.Cause.Kind == "" && r.Purpose == Rollback {
		_, to, _ := strings.Cut(r.Reason, " rolled back to run ")
		return to
	}
	return r.RollbackTo
}

// Successor returns the run whose result counts in this one's place, or "".
func (r *Run) Successor() string { return cmp.Or(r.RetriedBy, r.SupersededBy) }

// nameSuccessor records on runs that a newer commit has superseded which run does the
// same for that commit, if one does.
func (s *State) nameSuccessor(superseded ...*Run) {
	for _, r := range superseded {
		desired := s.Stack.Desired.Fingerprint
		for _, next := range slices.Backward(s.open()) {
			takesPlace := next.delivers(*s.Stack.Desired) || (next.showsPreview() && next.Revision.Fingerprint == desired)
			if takesPlace && next.Operation == r.Operation && !next.Kind().Redeploys && r.Purpose != Rollback {
				r.SupersededBy = next.ID
				break
			}
		}
	}
}
