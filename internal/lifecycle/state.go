// Package lifecycle holds every decision about one stack and its runs.
//
// Each event is a method of [State] that records the facts and then walks the
// open runs through the gates. Nothing here does I/O or reads a clock. What
// should happen outside is part of the state ([State.Actions], [State.Statuses]),
// so it is stored in the same transaction as its cause and a crash cannot lose
// it. Every event tolerates being repeated or arriving late.
//
// A push arrives at [State.Observe], which decides whether the stack needs a run.
// [State.Advance] then asks the gates, in gates.go, whether each waiting run may go; the
// first that says no gives the reason that `stackrun explain` prints. A runner's calls are
// [State.Claim], [State.Heartbeat] and [State.Finish]. kind.go says how each kind of run differs.
package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/config"
)

// Env is what decisions need from outside.
type Env struct {
	Now time.Time
	// NewRunID returns an ID that sorts after those made earlier.
	NewRunID func() string
	// NewCode returns a string that cannot be guessed.
	NewCode func() string
	// Admit gives a run a place among those that have tasks, or says why there is
	// none. A nil Admit admits every run.
	Admit func(*Run) (refusal string)

	// The rest may be nil too, for a stack that is alone in the world.

	// Installation holds the profiles' rules.
	Installation *config.Installation
	// Peer returns another stack, or an empty one if there is none of that name.
	Peer func(name string) Stack
	// Watchers lists the stacks that have this one among their [Stack.Watched].
	Watchers func() []string
	// Freezes returns the installation's.
	Freezes func() Freezes
	// Past returns a run that has ended, or nil.
	Past func(id string) *Run
}

// State is a stack with its open runs.
type State struct {
	Stack Stack
	// Runs are the runs that were open when the state was loaded, oldest first,
	// and those created since.
	Runs []*Run
	// Statuses are the commit statuses that the events so far call for.
	Statuses []CommitStatus
	// Announcements are for notifications, and Moved the runs that their request's
	// comment has to hear of.
	Announcements []Announcement
	Moved         []*Run
	// Acts are for the audit trail.
	Acts []Act
	Env  Env
}

// Refusal is an event that the state does not allow. Repeating it will not help.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Refuse returns a [*Refusal].
func Refuse(format string, args ...any) error {
	return &Refusal{fmt.Sprintf(format, args...)}
}

// Run returns the run with the given ID, or nil if the state does not hold it.
func (s *State) Run(id string) *Run {
	if i := slices.IndexFunc(s.Runs, func(r *Run) bool { return r.ID == id }); i >= 0 {
		return s.Runs[i]
	}
	return nil
}

// anyRun is [State.Run] for runs that ended long ago too.
func (s *State) anyRun(id string) *Run {
	if r := s.Run(id); r != nil || id == "" || s.Env.Past == nil {
		return r
	}
	return s.Env.Past(id)
}

// open returns the runs that have not ended, oldest first.
func (s *State) open() []*Run {
	return slices.DeleteFunc(slices.Clone(s.Runs), func(r *Run) bool { return r.State.Final() })
}

func (s *State) newRun(operation Operation, revision Revision, cause Cause, by, reason string) *Run {
	r := &Run{
		ID:         s.Env.NewRunID(),
		Stack:      s.Stack.Name,
		Repository: s.Stack.Repository,
		Operation:  operation,
		State:      Queued,
		Revision:   revision,
		Origin:     Origin{By: by, Reason: reason, Cause: cause, Pull: s.Stack.Pull},
		Timeline:   Timeline{Created: s.Env.Now},
		Audience:   Audience{Share: s.Env.NewCode()},
	}
	if operation == Up && r.Pull == "" {
		r.Commits = []string{revision.Commit}
	} else if removal := s.Stack.DoomedBy(); operation == Destroy && removal != "" {
		r.Commits = []string{removal}
	}
	s.record(r, "queued: %s", reason)
	s.enter(r, PhaseQueued)
	s.Runs = append(s.Runs, r)
	s.announceState(r)
	return r
}

// end gives a run its final state, and the stack what follows from it.
func (s *State) end(r *Run, state RunState, reason string) {
	r.State, r.Ended, r.Wait = state, s.Env.Now, nil
	if r.Wrote() || r.Applied != (Applied{}) {
		r.Changes, r.Diff = r.Applied.Changes, r.Applied.Diff
	}
	if state == Succeeded {
		s.record(r, "succeeded: %s", r.Changes)
	} else {
		r.Error = Clip(reason, maxErrorText)
		s.record(r, "%s: %s", state, FirstLine(reason))
	}
	if r.Wrote() {
		s.audit(r.By, string(r.Operation)+" "+string(state), r, "%s, at %s", r.Changes, Short(r.Revision.Commit))
	}
	kind := r.Kind()
	// These leave the stack as good as it was, if they have changed nothing.
	optional := kind.Apart() || (!state.ran() && (r.Operation == Destroy || r.Displaced))
	if state != Superseded && kind.Deploys && !r.partial() && (!optional || r.Wrote()) {
		s.conclude(r)
	}
	if kind.Apart() && !r.Wrote() && state != Succeeded {
		s.Stack.untry(r)
	}
	switch {
	case state != Superseded && r.Purpose == Rotation:
		s.Stack.noteRotation(r)
	case state != Superseded && kind.TearsDown:
		s.tornDown(r)
	case state == Superseded && r.Purpose == Revert && s.Stack.Drift != nil:
		s.Stack.Drift.Tried = false
	case r.Displaced && !state.ran() && !r.Wrote():
		// Whoever turns down an emergency has not turned down the deploy that was waiting.
		if s.Stack.Pin == nil && !s.Stack.Settings.PreviewOnly {
			s.catchUp("emergency run " + r.ID + " changed nothing")
		}
	}
}
