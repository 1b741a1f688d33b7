package lifecycle

import (
	"cmp"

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

// Start queues a run that a person asked for.
func (s *State) Start(operation Operation, request RunRequest) (*Run, error) {
	if err := s.Stack.refuseStart(operation, request); err != nil {
		return nil, err
	}
	stack, revision := s.Stack, s.Stack.Desired
	removes := operation == Destroy && stack.Held(Removed)
	if operation == Drift || operation == Inventory || removes || (stack.Pin != nil && !KindOf(operation, "").RunsProgram) {
		revision = s.deployedRevision()
	}
	var purpose Purpose
	if removes && len(request.Options.Targets) == 0 {
		purpose = Removal
	}
	r, err := s.enqueue(operation, purpose, revision, request)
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
func (s Stack) refuseStart(operation Operation, request RunRequest) error {
	switch {
	case operation == Drift && s.Deployed == nil && !s.Settings.PreviewOnly:
		return Refuse("stack %s is not deployed, so it cannot have drifted; deploy it with `stackrun run %[1]s up`", s.Name)
	case operation == Inventory && !s.mayHaveState():
		return Refuse("stack %s is not deployed, so it has nothing to list; deploy it with `stackrun run %[1]s up`", s.Name)
	case operation == Up && s.Pin != nil && request.Emergency == "":
		return Refuse("stack %s takes no up of its latest commit, since %s", s.Name, s.pinned())
	default:
		return s.refuseKind(operation, "", request)
	}
}

// refuseKind says why the stack takes no run of a kind now, or returns nil.
func (s Stack) refuseKind(operation Operation, purpose Purpose, request RunRequest) error {
	kind := KindOf(operation, purpose)
	// A commit that breaks the project is a good reason to roll back.
	lacksProgram := s.Held(Removed) || (s.Held(Broken) && !kind.Apart())
	switch {
	case s.Desired == nil && s.Hold == nil:
		return Refuse("stack %s has no commit to run; `stackrun explain %[1]s` says what it follows", s.Name)
	case s.Hold != nil && (s.Desired == nil || s.Gone || s.Hold.Shared || (kind.RunsProgram && lacksProgram)):
		return Refuse("stack %s cannot run: %s", s.Name, s.Hold.Reason)
	case s.Settings.PreviewOnly && kind.Writes && !kind.Repairs:
		return Refuse("stack %s has `mode: preview`, so it is never written; remove that in stackrun.yaml first", s.Name)
	default:
		return kind.checkOptions(request.Options, s.Settings.Options)
	}
}

// takeOver ends the waiting ups that a run overtakes, and shows it on their commits.
func (s *State) takeOver(r *Run) {
	for _, other := range s.open() {
		if other != r && other.Operation == Up && other.Purpose != Rotation && other.State.Waiting() {
			if other.delivers(r.Revision) {
				for _, commit := range other.Commits {
					s.follow(r, commit)
				}
				other.Commits = nil
			}
			s.end(other, Superseded, "run "+r.ID+" took its place")
			wanted := (other.By == "" || other.Cause.Kind == CauseInput) && !other.Kind().Apart()
			other.SupersededBy, r.Displaced = r.ID, r.Displaced || other.Displaced || wanted
		}
	}
}

// enqueue adds a run that a person, a schedule or an event asks for, unless the stack refuses it.
func (s *State) enqueue(operation Operation, purpose Purpose, revision *Revision, request RunRequest) (*Run, error) {
	if err := s.Stack.refuseKind(operation, purpose, request); err != nil {
		return nil, err
	}
	// One place stays free, so that a push is never turned away.
	if open := len(s.open()); open >= maxOpenRuns-1 {
		return nil, Refuse("stack %s already has %d open runs; wait for them, or cancel some of those that `stackrun runs %[1]s` lists", s.Stack.Name, open)
	}
	r := s.newRun(operation, *revision, cmp.Or(request.cause, Cause{Kind: CausePerson}), request.By, cmp.Or(request.Because, "started by "+request.By))
	if request.By != "" {
		s.audit(request.By, "start "+string(operation), r, "%s, at %s", r.Reason, cmp.Or(Short(revision.Commit), "a commit that is yet to be looked up"))
	}
	r.Purpose = purpose
	r.Options, r.Emergency = request.Options, Clip(request.Emergency, maxEventText/2)
	if r.partial() {
		r.Commits = nil
	}
	if r.Emergency != "" {
		s.record(r, "%s declared an emergency: %s", request.By, r.Emergency)
		s.audit(request.By, "emergency", r, "%s", r.Emergency)
		s.announce(r, TopicEmergency, r.Emergency)
	}
	return r, nil
}

// Cancel ends a run that has not begun, and asks one that has to stop once the
// resource operations in flight are done.
func (s *State) Cancel(id, by string) error {
	r := s.Run(id)
	if r == nil || r.State.Final() {
		return Refuse("run %s has already ended; see `stackrun show %[1]s`", id)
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
