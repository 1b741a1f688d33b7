package lifecycle

import (
	"slices"

	"github.com/stackrun/stackrun/internal/selection"
)

// Unknown stands for the files that were used at a commit which is gone. It equals no
// digest, so the stack is deployed.
const Unknown = "unknown"

// Rebase is what an observation says of the paths that a stack has come to use. Like its
// revision's fingerprint, it goes by the stack's present edition.
type Rebase struct {
	// Retaken holds the Uses of a fingerprint at each of [Stack.ToRetake].
	Retaken map[string]string
	// Absent are the learned paths that the revision does not have.
	Absent selection.Paths
	// Reproven holds, for proofs of earlier editions, what takes the place of each.
	Reproven map[string][]string
	// PassedOver says which tags match the stack's pattern and are not deployed.
	PassedOver string
}

// Outdated reports whether the stack's fingerprints have to be taken again before a new
// one can be compared with them.
func (s Stack) Outdated() bool {
	return s.Desired != nil && s.Pull == "" && (s.Desired.Edition != s.Edition() || len(s.Rechecks) > 0)
}

// ToRetake returns the commits at which that has to be done.
func (s Stack) ToRetake() (commits []string) {
	if !s.Outdated() {
		return nil
	}
	commits = append(commits, s.Desired.Commit)
	for _, check := range s.Rechecks {
		commits = append(commits, check.Commit)
	}
	if s.deployedApart() {
		commits = append(commits, s.Deployed.Commit)
	}
	return slices.Compact(slices.Sorted(slices.Values(commits)))
}

// rebase brings the stack to the edition of an observation, so that what differs from it
// afterwards is a change in Git.
func (s *State) rebase(o Observation) {
	stack := &s.Stack
	stack.PassedOver = o.PassedOver
	stack.reprove(o.Reproven)
	if o.Revision == nil {
		return
	}
	if o.Revision.Merge != nil {
		s.keepUses(o.Revision)
		return
	}
	o.Revision.Edition = stack.Edition()
	for i, learned := range stack.Learned {
		stack.Learned[i].Absent = o.Absent[learned.Path]
	}
	if stack.Outdated() {
		s.retake(o.Retaken)
	}
}

// keepUses spares a review stack a deploy when its request is read again at the same
// head, and only its template has learned more.
func (s *State) keepUses(revision *Revision) {
	old := s.Stack.Desired
	if old != nil && old.Merge != nil && old.Commit == revision.Commit && old.Merge.Round == revision.Merge.Round {
		revision.Fingerprint.Uses = old.Fingerprint.Uses
	}
}

// retake rewrites the stored fingerprints. All that were equal to the desired one stay
// so, which is why a new edition starts and ends no run. The exception is a run that is
// rechecked: it counts for what its own commit has, and so does what Git asked of it.
func (s *State) retake(retaken map[string]string) {
	stack := &s.Stack
	desired, old, apart := *stack.Desired, stack.Desired.Fingerprint, stack.deployedApart()
	if last := s.lastDeploy(); desired.Edition == 0 && last.delivers(desired) {
		stack.Excused = last.ID
	}
	at := func(f selection.Fingerprint, commit string) selection.Fingerprint {
		if uses, taken := retaken[commit]; taken {
			f.Uses = uses
		}
		return f
	}
	checks, anchor := stack.Rechecks, stack.anchor()
	rechecked := func(run string) bool {
		return slices.ContainsFunc(checks, func(c Recheck) bool { return c.Run == run })
	}

	for _, r := range s.open() {
		switch revision := &r.Revision; {
		case r.unresolved():
		case rechecked(r.ID), revision.Fingerprint == old && revision.Commit == desired.Commit:
			revision.Fingerprint, revision.Edition = at(revision.Fingerprint, revision.Commit), stack.Edition()
		case revision.Fingerprint == old:
			// It keeps its edition, and so is rechecked once it has run.
			revision.Fingerprint = at(old, desired.Commit)
		}
	}
	retakeOutcome := func(outcome *Outcome, own bool) *Outcome {
		if outcome == nil {
			return nil
		}
		next := *outcome
		if own || rechecked(next.Run) {
			next.Fingerprint = at(next.Fingerprint, next.Commit)
		} else if next.Fingerprint == old {
			next.Fingerprint = at(old, anchor)
		}
		return &next
	}
	stack.Attempted, stack.Deployed = retakeOutcome(stack.Attempted, false), retakeOutcome(stack.Deployed, apart)
	desired.Fingerprint, desired.Edition = at(old, anchor), stack.Edition()
	stack.Desired, stack.Rechecks = &desired, nil

	for _, check := range checks {
		if check.Code != "" {
			prover := stack.Provers[doubted(check.Code)]
			stack.reprove(map[string][]string{doubted(check.Code): nil})
			stack.addProof(Proof(check.Code, stack.Edition(), at(check.Fingerprint, check.Commit).Uses), prover)
		}
	}
	stack.proveDesired()
}

// anchor returns the commit from which a change to the stack's paths counts as new: that
// of the last rechecked run which stood for what is desired, an up before any preview.
func (s Stack) anchor() string {
	commit, up := s.Desired.Commit, false
	for _, check := range s.Rechecks {
		if check.Fingerprint == s.Desired.Fingerprint && (check.Up || !up) {
			commit, up = check.Commit, check.Up
		}
	}
	return commit
}
