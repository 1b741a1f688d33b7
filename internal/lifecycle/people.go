package lifecycle

import (
	"cmp"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
)

// RunRequest is a person's request for a run.
type RunRequest struct {
	By string
	// Because is the run's reason, if there is more to say than who started it.
	Because string
	Options config.RunOptions
	// Emergency is the reason why the run may not wait, if it may not.
	Emergency string
	// cause is set if it is more than that a person asked.
	cause Cause
}

// Pin keeps a stack at what a rollback deployed.
type Pin struct {
	Request
	Run string `json:"run"`
}

// Pause keeps a stack from deploying.
type Pause struct {
	Request
	Reason string `json:"reason,omitempty"`
}

// Start queues a run that a person asked for.
func (s *State) Start(operation Operation, order RunRequest) (*Run, error) {
	if err := s.Stack.refuseStart(operation, order); err != nil {
		return nil, err
	}
	stack, revision := s.Stack, s.Stack.Desired
	removes := operation == Destroy && stack.Held(Removed)
	if operation == Drift || removes || (stack.Pin != nil && !KindOf(operation, "").RunsProgram) {
		revision = s.deployedRevision()
	}
	var purpose Purpose
	if removes && len(order.Options.Targets) == 0 {
		purpose = Removal
	}
	r, err := s.order(operation, purpose, revision, order)
	if err != nil {
		return nil, err
	}
	switch {
	case r.partial():
	case operation == Up && r.Emergency != "":
		s.takeOver(r)
	case operation == Preview && stack.Settings.PreviewOnly:
		// Such a stack's status shows its last preview, as another's shows its last up.
		r.Commits = []string{revision.Commit}
	}
	s.Advance()
	return r, nil
}

// refuseStart says why a person cannot start an operation now, or returns nil.
func (s Stack) refuseStart(operation Operation, order RunRequest) error {
	switch {
	case operation == Drift && s.Deployed == nil && !s.Settings.PreviewOnly:
		return refuse("stack %s is not deployed, so it cannot have drifted", s.Name)
	case operation == Up && s.Pin != nil && order.Emergency == "":
		return refuse("stack %s is pinned by rollback %s; `stackrun resume %[1]s` deploys its head", s.Name, s.Pin.Run)
	default:
		return s.refuseOrder(operation, "", order)
	}
}

// refuseOrder says why the stack takes no run of a kind now, or returns nil.
func (s Stack) refuseOrder(operation Operation, purpose Purpose, order RunRequest) error {
	kind := KindOf(operation, purpose)
	// A commit that breaks the project is a good reason to roll back.
	lacksProgram := s.Held(Removed) || (s.Held(Broken) && !kind.Redeploys)
	switch {
	case s.Desired == nil && s.Hold == nil:
		return refuse("stack %s has no commit to run", s.Name)
	case s.Hold != nil && (s.Desired == nil || s.Gone || s.Hold.Shared || (kind.RunsProgram && lacksProgram)):
		return refuse("stack %s cannot run: %s", s.Name, s.Hold.Reason)
	case s.Settings.PreviewOnly && kind.Writes && operation != Mend:
		return refuse("stack %s has `mode: preview`, so it is never written; remove that in stackrun.yaml first", s.Name)
	case order.Emergency != "" && s.Pause != nil && slices.Contains(kind.Gates, GatePaused):
		return refuse("stack %s was paused by %s, which an emergency does not override; `stackrun resume %[1]s` first", s.Name, s.Pause.By)
	default:
		return kind.checkOptions(order.Options, s.Settings.Options)
	}
}

// takeOver ends the waiting ups that a run overtakes, and shows it on their commits.
func (s *State) takeOver(r *Run) {
	for _, other := range s.open() {
		if other != r && other.Operation == Up && other.State.Waiting() {
			if other.delivers(r.Revision) {
				for _, commit := range other.Commits {
					s.follow(r, commit)
				}
				other.Commits = nil
			}
			s.end(other, Superseded, "run "+r.ID+" took its place")
			other.SupersededBy, r.Displaced = r.ID, r.Displaced || other.Displaced || (other.By == "" && !other.Kind().Redeploys)
		}
	}
}

func (s *State) order(operation Operation, purpose Purpose, revision *Revision, order RunRequest) (*Run, error) {
	if err := s.Stack.refuseOrder(operation, purpose, order); err != nil {
		return nil, err
	}
	// One place stays free, so that a push is never turned away.
	if open := len(s.open()); open >= maxOpenRuns-1 {
		return nil, refuse("stack %s already has %d open runs; wait for them or cancel some", s.Stack.Name, open)
	}
	r := s.newRun(operation, *revision, cmp.Or(order.cause, Cause{Kind: CausePerson}), order.By, cmp.Or(order.Because, "started by "+order.By))
	if order.By != "" {
		s.audit(order.By, "start "+string(operation), r, "%s, at %s", r.Reason, Short(revision.Commit))
	}
	r.Purpose = purpose
	r.Options, r.Emergency = order.Options, Clip(order.Emergency, maxEventText/2)
	if r.partial() {
		r.Commits = nil
	}
	if r.Emergency != "" {
		s.record(r, "%s declared an emergency: %s", order.By, r.Emergency)
		s.audit(order.By, "emergency", r, "%s", r.Emergency)
		s.announce(r, TopicEmergency, r.Emergency)
	}
	return r, nil
}

// Cancel ends a run that has not begun, and asks one that has to stop once the
// resource operations in flight are done.
func (s *State) Cancel(id, by string) error {
	r := s.Run(id)
	if r == nil || r.State.Final() {
		return refuse("run %s has already ended", id)
	}
	if r.Cancel == nil {
		s.audit(by, "cancel", r, "%s of %s", r.Operation, Short(r.Revision.Commit))
	}
	s.cancel(r, by)
	s.Advance()
	return nil
}

func (s *State) cancel(r *Run, by string) {
	if r.Cancel != nil {
		return
	}
	r.Cancel = &Request{by, s.Env.Now}
	if r.State == Running {
		s.record(r, "%s asked to cancel; what is in flight will finish first", by)
		return
	}
	if a := r.Current(); a != nil {
		a.close()
	}
	s.end(r, Cancelled, "cancelled by "+by+" before it began")
}

// Rollback queues an up of an earlier run's commit and config, which waits for
// approval, and pins the stack.
func (s *State) Rollback(to *Run, order RunRequest) (*Run, error) {
	if to.Stack != s.Stack.Name || !to.Delivered() {
		return nil, refuse("run %s did not deploy all of stack %s; choose an up that succeeded from `stackrun runs %[2]s`", to.ID, s.Stack.Name)
	}
	if desired := s.Stack.Desired.Target; to.Revision.Target.State() != desired.State() || to.Revision.Target.Settings.Profile != desired.Settings.Profile {
		return nil, refuse("stack %s has changed its backend or profile since run %s; revert the commit in Git instead", s.Stack.Name, to.ID)
	}
	if i := slices.IndexFunc(s.open(), func(r *Run) bool { return r.Purpose == Rollback }); i >= 0 {
		return nil, refuse("run %s is already rolling back; wait for it or cancel it", s.open()[i].ID)
	}
	order.Because = order.By + " rolled back to run " + to.ID
	r, err := s.order(Up, Rollback, &to.Revision, order)
	if err != nil {
		return nil, err
	}
	r.RollbackTo, r.Commits = to.ID, nil
	if s.Stack.Pin == nil {
		s.Stack.Pin = &Pin{Request{order.By, s.Env.Now}, r.ID}
	}
	for _, other := range s.open() {
		if other != r && other.Operation == Up && other.State.Waiting() {
			s.end(other, Superseded, "the stack is pinned by rollback "+r.ID)
			s.Stack.Behind = true
		}
	}
	s.Advance()
	return r, nil
}

// unpin undoes the pin of a rollback that changed nothing.
func (s *State) unpin() {
	pin := s.Stack.Pin
	if pin == nil {
		return
	}
	if r := s.Run(pin.Run); r != nil && r.State.Final() && r.State != Succeeded && !r.Wrote() {
		s.Stack.Pin = nil
		if s.Stack.Behind {
			s.catchUp("rollback " + r.ID + " changed nothing")
		}
	}
}

// catchUp deploys what Git came to ask for while the stack was pinned.
func (s *State) catchUp(why string) {
	if s.Stack.Behind = s.Stack.Held(Broken); s.Stack.Desired != nil && !s.Stack.Behind && !s.Stack.Held(Removed) {
		s.deploy(*s.Stack.Desired, why)
	}
}

// Pause keeps deploys from beginning. One that has begun goes on.
func (s *State) Pause(by, reason string) {
	s.Stack.Pause = &Pause{Request{by, s.Env.Now}, Clip(reason, maxEventText/2)}
	s.audit(by, "pause", nil, "%s", reason)
	s.Advance()
}

// Resume lifts a pause, or else a pin. Whoever ends a pause may not know of a rollback,
// and must not undo it by the way.
func (s *State) Resume(by string) {
	switch {
	case s.Stack.Pause != nil:
		s.Stack.Pause = nil
		s.restartTTL()
		s.audit(by, "resume", nil, "")
	case s.Stack.Pin != nil:
		s.Stack.Pin = nil
		s.restartTTL()
		s.audit(by, "resume", nil, "")
		s.catchUp(by + " resumed the stack")
	}
	s.Advance()
}
