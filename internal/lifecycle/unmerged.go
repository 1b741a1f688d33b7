package lifecycle

import (
	"cmp"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/config"
)

// Merge says how a request's head, which is the revision's commit, becomes what runs.
type Merge struct {
	Way config.Unmerged `json:"way"`
	// Into is the target branch, Base its tip, and Fork where the request left it.
	Into string `json:"into"`
	Base string `json:"base"`
	Fork string `json:"fork"`
	// Ref leads to the head, for a server that hands out no commit by name.
	Ref string `json:"ref,omitempty"`
	// Round grows when someone asks for the same head to run again.
	Round int `json:"round,omitempty"`
	// SettingsOnly is true for a stack that follows some other ref, whose head is then
	// Base. Merging changes its settings and none of its code.
	SettingsOnly bool `json:"settingsOnly,omitempty"`
	// Template is the Pulumi stack whose config a review stack takes.
	Template string `json:"template,omitempty"`
	// Reveals are the hashes of the ciphertexts that the target branch has under the config
	// keys whose real values previews get.
	Reveals []string `json:"reveals,omitempty"`
}

// ForRequest returns the revision as a pull request's code runs it: without the settings
// that would make its record wait for anyone, or act by itself. Nobody looks after a review
// stack, so that is deployed whole, and nothing keeps it from being destroyed in time.
func (r Revision) ForRequest(merge Merge) Revision {
	s := &r.Target.Settings
	s.Approval, s.Windows, s.DependsOn, s.PromoteFrom = config.Approval{}, nil, nil, ""
	s.Drift, s.Schedules, s.TTL, s.DestroyOnRemove = nil, nil, 0, false
	if merge.Way == config.Reviewed {
		s.Create, s.TTL, s.Policy.NeverDelete = new(true), cmp.Or(s.ReviewTTL, config.DefaultReviewTTL), nil
		s.Options.Targets, s.Options.Replace, s.Options.ExpectNoChanges = nil, nil, false
	}
	r.Merge = &merge
	return r
}

// preview replaces the record's previews with one of a revision, or with none.
func (s *State) preview(o Observation) {
	old, next := s.Stack.Desired, o.Revision
	if old != nil && next != nil && s.Stack.Hold == nil && old.Commit == next.Commit && old.Merge.Into == next.Merge.Into && old.Merge.Round == next.Merge.Round {
		return
	}
	by := "a newer commit"
	s.Stack.Hold = o.Hold
	if next == nil {
		by = o.Hold.Reason
	} else if old != nil && old.Commit == next.Commit {
		by = "a newer preview"
	}
	for _, r := range s.open() {
		s.cancel(r, by)
	}
	if next != nil {
		s.Stack.Desired, s.Stack.Settings = next, next.Target.Settings
		s.decide(next.Commit, s.newRun(Preview, *next, Cause{Kind: CausePush}, "", "a pull request changes it").ID, "a pull request changes it")
	}
}

// subject returns the stack whose state the runs read.
func (s *State) subject() Stack {
	if s.Stack.Record().Previews() {
		return s.peer(s.Stack.Record().Stack)
	}
	return s.Stack
}

// subjectGate makes a request's preview wait for a writer at work, as [slotGate] does
// for the stack's own. The stack does not know of the request, so it is asked again.
func subjectGate(s *State, r *Run) *Wait {
	if !s.Stack.Record().Previews() && !r.showsPreview() {
		return nil
	}
	wait := &Wait{Gate: GateSlot, Until: s.Env.Now.Add(5 * time.Second)}
	if r.Wait != nil && r.Wait.Until.After(s.Env.Now) {
		wait.Until = r.Wait.Until
	}
	if slot := s.subject().Slot; slot != "" && s.Stack.Record().Previews() {
		wait.Reason = "run " + slot + " is using the stack"
		return wait
	}
	// One at a time bounds the open runs, however fast commits come.
	if slices.ContainsFunc(s.open(), func(other *Run) bool { return other.Operation == Preview && other.State.Active() }) {
		return &Wait{Gate: GateSlot, Reason: "the preview before it is stopping"}
	}
	return nil
}
