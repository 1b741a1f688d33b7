package lifecycle

import "strings"

// Starts reports whether a person could start an operation now, with no options.
func (s Stack) Starts(operation Operation) bool { return s.refuseStart(operation, RunRequest{}) == nil }

// RefuseRejection says why someone could not reject a run's plan, or returns nil. It changes nothing.
func (s *State) RefuseRejection(id string, by Approver) error {
	r, err := s.awaiting(id, by)
	if err != nil {
		return err
	}
	return s.panelOf(r).refuseStranger(r, by.account())
}

// LastReason says why the last push did or did not run the stack. That of a push which ran nothing
// goes on to say how the stack stood, which is left out once a later run has changed that.
func (s Stack) LastReason() string {
	const unchanged = "nothing that the stack watches changed"
	if d := s.Decision; d.Run == "" && s.Attempted != nil && s.Attempted.At.After(d.At) && strings.HasPrefix(d.Reason, unchanged) {
		return unchanged
	}
	return s.Decision.Reason
}
