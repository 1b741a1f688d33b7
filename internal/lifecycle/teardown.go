package lifecycle

import (
	"fmt"
	"time"

	"github.com/stackrun/stackrun/internal/config"
)

// maxTeardownPause bounds the pause between tries to destroy what has expired.
const maxTeardownPause = 6 * time.Hour

// Lifespan is where a stack came from, and how near it is to its end.
type Lifespan struct {
	// Formerly is the stack that this one seemed to be a renaming of when it appeared.
	Formerly string `json:"formerly,omitempty"`
	// LastUp is when the TTL began.
	LastUp   time.Time `json:"lastUp,omitzero"`
	Teardown Teardown  `json:"teardown,omitzero"`
	// Gone is true once a removed stack has nothing left. It is then listed nowhere.
	Gone bool `json:"gone,omitempty"`
}

// Teardown is how the destroys that nobody asked for have gone.
type Teardown struct {
	Failures  int       `json:"failures,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	// Halted is true when the next try has to come from a person.
	Halted bool `json:"halted,omitempty"`
}

// Expires returns when the stack's TTL runs out, or zero if it does not.
func (s Stack) Expires() time.Time {
	if s.Settings.TTL == 0 || s.LastUp.IsZero() || s.Held(Removed) || s.Pause != nil || s.Pin != nil || s.Settings.PreviewOnly || (!s.Exists() && s.Pull == "") {
		return time.Time{}
	}
	return s.LastUp.Add(s.Settings.TTL)
}

// restartTTL gives the stack its whole TTL from now, so that a new or a resumed one
// cannot destroy it at once.
func (s *State) restartTTL() {
	if s.Stack.Exists() || s.Stack.Pull != "" && s.Stack.Attempted != nil {
		s.Stack.LastUp = s.Env.Now
	}
}

// destroyReason says whether the stack should be destroyed, and why.
func (s *State) destroyReason() (Purpose, string) {
	stack := s.Stack
	switch expires := stack.Expires(); {
	case stack.Gone, stack.Settings.PreviewOnly:
	case stack.Held(Removed) && (stack.Settings.DestroyOnRemove || stack.Pull != "") && !stack.Hold.Renamed:
		return Removal, stack.Hold.Reason
	case !expires.IsZero() && !s.Env.Now.Before(expires):
		return Expiry, fmt.Sprintf("its last deploy is more than %s old", stack.Settings.TTL)
	}
	return "", ""
}

// tearDown sees to it that a stack which should be destroyed has a run for that.
func (s *State) tearDown() {
	stack := &s.Stack
	purpose, why := s.destroyReason()
	switch {
	case stack.Held(Removed) && (stack.Hold.Shared || stack.untouched()):
		// Whatever its state holds is not this stack's to destroy.
		if len(s.open()) == 0 {
			stack.Gone, stack.Formerly = true, ""
		}
		return
	case purpose == "" || s.lastDeploy() != nil:
		return
	case purpose == Expiry && stack.Pull != "":
		purpose, why = Removal, why+"; a new commit on its request deploys it again"
		stack.Hold = &Hold{Kind: Removed, Reason: why}
	}
	if !stack.Teardown.Halted && !s.Env.Now.Before(stack.Teardown.NotBefore) {
		r := s.newRun(Destroy, *s.deployedRevision(), Cause{Kind: CauseTeardown}, "", why)
		r.Purpose = purpose
		s.decide("", r.ID, "%s", why)
	}
}

// untouched reports whether stackrun has left nothing of the stack. Of a review stack
// even an empty state counts.
func (s Stack) untouched() bool {
	return s.Managed == "" && !s.Exists() && (s.Pull == "" || s.Attempted == nil)
}

// tornDown records how a destroy for a removal or a TTL ended.
func (s *State) tornDown(r *Run) {
	stack := &s.Stack
	switch {
	case r.State == Succeeded && r.Purpose == Removal:
		stack.Managed, stack.Outputs, stack.Digest, stack.Teardown = "", "", "", Teardown{}
		stack.Gone, stack.Formerly = stack.Held(Removed), ""
	case r.State == Succeeded:
		stack.Teardown = Teardown{}
	default:
		// Nobody is looking after a review stack, so its destroy never waits to be asked for.
		stack.Teardown.Halted = stack.Pull == "" && (!r.State.ran() || s.Rule(r).When != config.Never)
		stack.Teardown.Failures++
		stack.Teardown.NotBefore = s.Env.Now.Add(min(5*time.Second<<(2*min(stack.Teardown.Failures-1, 8)), maxTeardownPause))
	}
}

// teardownDue returns when [State.tearDown] has something to do, or zero.
func (s *State) teardownDue() time.Time {
	purpose, _ := s.destroyReason()
	switch {
	case s.lastDeploy() != nil || s.Stack.Teardown.Halted || s.Stack.Gone:
		return time.Time{}
	case purpose == "":
		return s.Stack.Expires()
	default:
		return s.Stack.Teardown.NotBefore
	}
}
