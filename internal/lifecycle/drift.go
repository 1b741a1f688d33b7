package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
)

// DriftWatch is what a stack knows of changes that stackrun did not make.
type DriftWatch struct {
	Drift *Drifted `json:"drift,omitempty"`
	// Refreshed names the last refresh to have taken drift into the state, until a whole deploy.
	Refreshed string `json:"refreshed,omitempty"`
	// Clean is when the stack was last known to have none.
	Clean time.Time `json:"clean,omitzero"`
	// Digest identifies the state as stackrun left it, if that is known. Outside is
	// true from finding another until an up of all its resources succeeds. Meanwhile no
	// drift is reverted, and a plan that deletes or replaces anything waits for approval.
	Digest  string `json:"digest,omitempty"`
	Outside bool   `json:"outside,omitempty"`
}

// Drifted is how a stack's resources differ from its state.
type Drifted struct {
	// Run is the last that found it.
	Run   string    `json:"run"`
	Since time.Time `json:"since"`
	// Keys identify the drifted properties with their values.
	Keys []string `json:"keys"`
	// Explained are those of them for which CloudTrail has had calls.
	Explained []string `json:"explained,omitempty"`
	// Tried is true once a revert has been queued for it, and HeldBack says why none was.
	Tried    bool   `json:"tried,omitempty"`
	HeldBack string `json:"heldBack,omitempty"`
}

// FoundDrift names the last run to find drift that a revert would undo, or returns "".
func (d DriftWatch) FoundDrift() string {
	if d.Drift != nil {
		return d.Drift.Run
	}
	return d.Refreshed
}

// noteState takes what a result says of the state.
func (s *State) noteState(r *Run, a *Attempt, result Result) {
	s.noteFound(r, result.Before)
	switch {
	case a.Wrote && !r.Kind().ByHand:
		s.Stack.Digest = result.After
	case a.Wrote && s.Stack.Digest == "":
		// There is nothing to compare with later, so a person's command counts as a change.
		s.Stack.Outside = true
	}
}

// noteFound compares the state that a run found with the one that stackrun left.
func (s *State) noteFound(r *Run, digest string) {
	if digest != "" && s.Stack.Digest != "" && digest != s.Stack.Digest {
		s.noteOutside(r)
	}
}

func (s *State) noteOutside(r *Run) {
	if !s.Stack.Outside {
		s.Stack.Outside, s.Stack.Inventory.Stale = true, true
		s.record(r, "the state has been changed outside stackrun")
		s.audit("", "outside change", r, "the state is not as the last run left it")
	}
}

// noteDrift takes what a drift check or a refresh has found, and announces what is new.
func (s *State) noteDrift(r *Run, found []change.Drift, traced ...change.Traced) {
	stack, known := &s.Stack, s.Stack.Drift
	if len(found) == 0 || r.Kind().Writes {
		stack.noteClean(r)
	}
	if len(found) == 0 {
		stack.Drift = nil
		if known != nil {
			s.announce(r, TopicDriftCleared, "")
		}
		return
	}
	if known == nil {
		known = &Drifted{Since: s.Env.Now}
	}
	next := &Drifted{Run: r.ID, Since: known.Since}
	var fresh []string
	for _, drift := range found[:min(len(found), change.MaxDrifts)] {
		next.Keys = append(next.Keys, Clip(drift.Key, 16))
		if !slices.Contains(known.Keys, drift.Key) {
			fresh = append(fresh, drift.What)
		}
	}
	next.Tried = known.Tried && len(fresh) == 0
	if causes := next.explain(known, traced); len(fresh) > 0 {
		s.record(r, "new drift: %s", strings.Join(fresh, ", "))
		s.announceDrift(r, strings.Join(fresh, ", "), causes)
	} else if len(causes) > 0 {
		s.announceDrift(r, "CloudTrail now has calls for drift that was found earlier", causes)
	}
	stack.Drift = next
	if r.Kind().Writes {
		// The state now says the same as the cloud.
		stack.Drift, stack.Refreshed = nil, r.ID
	} else if drift := stack.Settings.Drift; drift != nil && drift.Action == config.DriftRevert && r.Purpose == Scheduled {
		s.revert(r)
	}
}

// revert queues an up that undoes drift, unless that could undo something else.
func (s *State) revert(found *Run) {
	stack, drift := &s.Stack, s.Stack.Drift
	switch failure := stack.failure(); {
	case failure != nil:
		drift.HeldBack = fmt.Sprintf("run %s ended as %s", failure.Run, failure.State)
	case stack.Dirty || stack.Deployed == nil || stack.Digest == "":
		drift.HeldBack = "the state is not known to be that of a whole deploy"
	case stack.Outside:
		drift.HeldBack = "the state was written from outside stackrun, which may be someone's hotfix"
	case stack.Pause != nil || stack.Held(Removed) || stack.Settings.PreviewOnly:
		drift.HeldBack = "the stack is paused, removed or only previewed"
	case s.freeze() != nil:
		drift.HeldBack = "the stack is frozen"
	case s.lastDeploy() != nil:
		drift.HeldBack = "run " + s.lastDeploy().ID + " is about to deploy"
	case drift.Tried:
		drift.HeldBack = "this drift has had its revert"
	default:
		r := s.newRun(Up, *s.deployedRevision(), Cause{Kind: CauseDrift, Run: found.ID}, "", "run "+found.ID+" found drift")
		r.Purpose, r.Commits, drift.Tried = Revert, nil, true
		return
	}
	s.record(found, "not reverted: %s", drift.HeldBack)
}

// Revert queues the same for a person. Unlike a schedule's, it waits for a pause or a freeze
// to end, and follows a deploy that has left nothing half done.
func (s *State) Revert(by string) (*Run, error) {
	stack, last := &s.Stack, s.lastDeploy()
	switch {
	case last != nil && last.Purpose == Revert:
		return last, nil
	case stack.FoundDrift() == "" || stack.Deployed == nil:
		return nil, Refuse("stack %s has no drift that is known; `stackrun run %[1]s drift` looks for it", stack.Name)
	case last != nil:
		return nil, Refuse("run %s is about to deploy stack %s; let it end or cancel it, and revert then", last.ID, stack.Name)
	case stack.halfDone() != "":
		return nil, Refuse("run %s has left stack %s half deployed; deploy it or roll it back first", stack.halfDone(), stack.Name)
	case stack.Outside || stack.Digest == "":
		return nil, Refuse("the state of %s may have been written from outside stackrun, as by someone's hotfix; "+
			"to put the program's values back all the same, run `stackrun run %[1]s refresh` and `stackrun run %[1]s up`", stack.Name)
	}
	r, err := s.enqueue(Up, Revert, s.deployedRevision(), RunRequest{By: by, cause: Cause{Kind: CausePerson, Run: stack.FoundDrift()}})
	if err != nil {
		return nil, err
	}
	if r.Commits = nil; stack.Drift != nil {
		stack.Drift.Tried, stack.Drift.HeldBack = true, ""
	}
	s.Advance()
	return r, nil
}

// checkAfter follows a deploy of a drifted stack with a check, since the program may now match the cloud.
func (s *State) checkAfter(deploy *Run) {
	if !slices.ContainsFunc(s.open(), func(r *Run) bool { return r.Kind().FindsDrift && !r.partial() }) {
		request := RunRequest{Because: "run " + deploy.ID + " deployed the stack while it had drift", cause: Cause{Kind: CauseDrift, Run: deploy.ID}}
		// A stack that takes no run now keeps its drift until the next check.
		_, _ = s.enqueue(Drift, "", &deploy.Revision, request)
	}
}
