package lifecycle

import (
	"slices"
)

// Advance applies whatever has become due and starts the runs that can start.
// Every event ends with it; on its own it is the event "time has passed".
func (s *State) Advance() {
	s.reviewWarm()
	for _, r := range s.open() {
		s.expireSession(r)
		s.expireUnclaimed(r)
		if s.supersedeIfStale(r) {
			s.nameSuccessor(r)
		}
		s.expirePlan(r)
		s.tendApproval(r)
		s.expireHotfix(r)
	}
	if holder := s.Run(s.Stack.Slot); holder != nil && !holder.State.Active() {
		s.Stack.Slot = ""
	}
	// A request's previews start no run by themselves.
	if !s.Stack.Record().Previews() {
		s.followPromotion()
		s.settlePins()
		s.releaseHotfix()
		s.followUpstreams()
		s.tearDown()
		s.runSchedules()
		s.mendIfUnchecked()
	}
	for _, r := range s.inTurn() {
		if r.State.Waiting() {
			s.walkGates(r)
		}
	}
	// Only now is it known whether the gates hold the retry.
	if mend := s.mendIfUnchecked(); mend != nil {
		s.walkGates(mend)
	}
	s.Stack.Open, s.Stack.Deploying, s.Stack.HeldBy, s.Stack.Rotating, s.Stack.Asking = nil, "", "", "", false
	for _, r := range s.Runs {
		if !r.State.Final() {
			s.Stack.Open = append(s.Stack.Open, r.ID)
			// Others wait for what Git or a person asked for, and for whatever has begun.
			// A destroy that waits for its dependents would otherwise hold them for good.
			if r.Kind().Deploys && (r.State.Active() || !r.Kind().Unasked) {
				s.Stack.Deploying, s.Stack.HeldBy = r.ID, r.HeldBy()
			}
			if r.Purpose == Rotation {
				s.Stack.Rotating = r.ID
			}
			s.Stack.Asking = s.Stack.Asking || r.asksGit()
		}
		s.enter(r, r.State.phase())
		s.report(r)
		s.announceState(r)
	}
	s.askForFix()
}

// inTurn returns the open runs in the order in which they may go.
func (s *State) inTurn() []*Run {
	urgent := slices.DeleteFunc(s.open(), func(r *Run) bool { return r.Emergency == "" })
	return append(urgent, slices.DeleteFunc(s.open(), func(r *Run) bool { return r.Emergency != "" })...)
}

// supersedeIfStale ends a waiting run that is no longer wanted, and reports whether it did.
func (s *State) supersedeIfStale(r *Run) bool {
	why := s.stale(r)
	if why == "" || !r.State.Waiting() {
		return false
	}
	s.end(r, Superseded, why)
	s.Stack.Behind = s.Stack.Behind || (s.Stack.Pin != nil && r.Kind().Delivers)
	return true
}

// supersedeStale ends all such runs, and returns them.
func (s *State) supersedeStale() []*Run {
	return slices.DeleteFunc(s.open(), func(r *Run) bool { return !s.supersedeIfStale(r) })
}

// stale says why a deploy is no longer wanted, or returns "".
func (s *State) stale(r *Run) string {
	purpose, _ := s.destroyReason()
	switch desired, last := s.Stack.Desired, s.lastDeploy(); {
	case r.Purpose == Removal && !s.Stack.Held(Removed),
		r.Purpose == Expiry && (purpose != Expiry || (last != nil && last.Operation == Up && last.ID > r.ID)):
		return "the stack is wanted again"
	case r.Kind().Writes && s.Stack.Held(Removed) && s.Stack.Hold.Shared, r.Operation == Up && s.Stack.Held(Removed):
		return s.Stack.Hold.Reason
	case r.Kind().Writes && !r.Kind().Repairs && s.Stack.Settings.PreviewOnly:
		return "the stack has `mode: preview`"
	case r.showsPreview() && r.Revision.Fingerprint != desired.Fingerprint:
		return r.replacedBy(*desired)
	case r.Kind().Pins && s.Stack.Pin == nil && !r.unresolved():
		return "the stack is no longer pinned"
	case r.Purpose == Revert && s.Stack.Outside:
		return "the state was written from outside stackrun, which may be someone's hotfix"
	case r.Purpose == Revert && last != nil && last.ID > r.ID:
		return "run " + last.ID + " took its place"
	case r.Purpose == Rotation && s.Stack.Deployed == nil:
		return "the stack is no longer deployed"
	case r.Operation != Up || r.Kind().Keeps:
		return ""
	// An older run that had a task when the pin was put would undo it.
	case s.Stack.Pin != nil && (s.precedesPin(r) || (r.Emergency == "" && !r.Kind().Pins)):
		return "the stack is " + s.Stack.Pin.String()
	case r.Kind().Pins:
		return ""
	case r.Revision.Fingerprint != desired.Fingerprint:
		return r.replacedBy(*desired)
	default:
		return ""
	}
}

// replacedBy says what has taken the place of the run's revision.
func (r *Run) replacedBy(desired Revision) string {
	if r.Revision.Commit == desired.Commit && r.Revision.Fingerprint.Values != desired.Fingerprint.Values {
		return "a deploy with other inputs took its place"
	}
	return Named(desired.Commit) + " took its place"
}
