package lifecycle

import (
	"iter"
	"slices"
)

// RollbackTarget returns the run to which a rollback goes if none is named: the last good one
// after a deploy that failed, and otherwise the one before what is deployed. history has the
// stack's runs, newest first, and is read only as far as it is needed.
func (s Stack) RollbackTarget(history iter.Seq2[*Run, error]) (string, error) {
	switch {
	case s.Deployed == nil:
		return "", Refuse("stack %s is not deployed; name the run to go back to, with `stackrun rollback %[1]s RUN`", s.Name)
	case s.Dirty:
		return s.Deployed.Run, nil
	}
	// Going past the run that first deployed the revision lets a second rollback go further
	// back, rather than undo the first.
	var deployed *Revision
	passed := false
	for run, err := range history {
		switch {
		case err != nil:
			return "", err
		case !run.Delivered() || run.Stack != s.Name || (deployed == nil && run.ID != s.Deployed.Run):
		case deployed == nil || run.Revision.SameAs(*deployed):
			deployed = &run.Revision
			passed = passed || (run.Purpose != Rollback && !run.Kind().Keeps)
		case passed:
			return run.ID, nil
		}
	}
	return "", Refuse("none of the last runs of %s deployed anything older; name one from `stackrun runs %[1]s`", s.Name)
}

// RestoreTarget returns the run whose restore point is put back if none is named. recent
// are the stack's last runs, newest first.
func (s Stack) RestoreTarget(recent []*Run) (*Run, error) {
	i := slices.IndexFunc(recent, func(r *Run) bool { return r.RestorePoint != "" })
	if i < 0 {
		// A first deploy saves none, but Pulumi keeps a copy of what it wrote.
		i = slices.IndexFunc(recent, (*Run).Wrote)
	}
	if i < 0 {
		return nil, Refuse("none of the last runs of %s saved a restore point; name an older one, with `stackrun restore %[1]s RUN`", s.Name)
	}
	return recent[i], nil
}
