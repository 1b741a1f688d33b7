package lifecycle

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
)

// A stack's entry is on the default branch, wherever its code is. A commit that adds, changes
// or removes the entry can therefore start a run of other code, or a destroy, and shows that run.

// Relisting is a commit of the default branch, as one whose stackrun.yaml a stack has been told of.
type Relisting struct {
	Commit string `json:"commit"`
	Branch string `json:"branch"`
}

// noteRelisting remembers the observation's commit of stackrun.yaml if that has changed the
// stack's entry and is not where the stack's code is. It returns that commit, or "".
func (s *State) noteRelisting(o Observation, was config.Stack, wasRemoved bool) string {
	stack, at := &s.Stack, o.Listed
	if at.Commit == "" || at.Commit == o.Commit || (o.Revision != nil && o.Revision.Commit == at.Commit) {
		return ""
	}
	if wasRemoved == stack.Held(Removed) && sameEntry(was, stack.Settings) {
		return ""
	}
	stack.Relistings = append(stack.Relistings[max(0, len(stack.Relistings)-maxCommits+1):], at)
	return at.Commit
}

// sameEntry compares settings as they are stored, since only one side has been.
func sameEntry(a, b config.Stack) bool {
	a.Line, b.Line = 0, 0
	first, _ := json.Marshal(a)
	second, _ := json.Marshal(b)
	return bytes.Equal(first, second)
}

// showOnRelisting makes the commit that has led to the stack's decision show that decision's run, or the pin that keeps it from one.
func (s *State) showOnRelisting() {
	decision := s.Stack.Decision
	// An artifact that was built from the same commit has its status there already.
	place, _ := s.Stack.statusPlace(decision.Commit)
	switch r := s.Run(decision.Run); {
	case decision.Via == "" || decision.Via == place.Commit:
	case r != nil:
		s.follow(r, decision.Via)
	case s.Stack.Obstacle() == ObstaclePin:
		s.notifyPinned(decision.Via)
	}
}

// DoomedBy returns the commit that has removed a stack which is to be destroyed for that, or "".
func (s Stack) DoomedBy() string {
	if n := len(s.Relistings); n > 0 && s.Held(Removed) && s.Settings.DestroyOnRemove && !s.Hold.Renamed {
		return s.Relistings[n-1].Commit
	}
	return ""
}

// relistedOn returns the branch of a commit that has changed only the entry of a run's stack, or "".
func (s *State) relistedOn(commit, run string) string {
	i := slices.IndexFunc(s.Stack.Relistings, func(at Relisting) bool { return at.Commit == commit })
	if r := s.Run(run); i < 0 || r == nil || (r.Revision.Commit == commit && r.Operation != Destroy) {
		return ""
	}
	return s.Stack.Relistings[i].Branch
}
