package lifecycle

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
)

// Observation is what one reading of a repository says about one stack. It has
// either a revision or a hold.
type Observation struct {
	// Number orders the readings of a repository.
	Number   int64
	Revision *Revision
	Hold     *Hold
	// Settings go with a hold if they are good, and Commit if it is at fault.
	Settings *config.Stack
	Commit   string
	// Pull names the request that it comes from, if it is not from a branch or a tag.
	Pull string
	// Formerly is the stack that a new one seems to be under another name.
	Formerly string
	// Listed is the commit whose stackrun.yaml was read, unless it is a request's.
	Listed Relisting
	Rebase
	Replies
}

// Observe tells the stack what Git says. It ignores a reading that is not newer
// than the last, which is what keeps a slow handler from deploying an old commit.
func (s *State) Observe(o Observation) {
	if o.Number <= s.Stack.Observation {
		return
	}
	s.Stack.Observation, s.Stack.Pull = o.Number, o.Pull
	s.Stack.Formerly = cmp.Or(s.Stack.Formerly, o.Formerly)
	s.rebase(o)
	if o.Revision != nil {
		o.Revision = new(s.masked(*o.Revision))
	}
	before, entry, removed := s.Stack.Decision, s.Stack.Settings, s.Stack.Held(Removed)
	switch {
	case s.Stack.Record().Previews():
		s.preview(o)
	case o.Hold != nil:
		s.hold(o)
	default:
		s.desire(*o.Revision)
	}
	via := s.noteRelisting(o, entry, removed)
	// The replies are about the head that this reading has brought.
	s.hear(o.Replies)
	if o.Pull != "" && o.Hold == nil {
		// The request has a new row, which may stand for a run that it had before.
		if r := s.anyRun(cmp.Or(s.Stack.Decision.Run, s.Stack.lastRun())); r != nil {
			s.Moved = append(s.Moved, r)
		}
	}
	s.Advance()
	// Only now has a removal become a destroy.
	if s.Stack.Decision != before {
		s.Stack.Decision.Observation, s.Stack.Decision.Via = o.Number, via
		s.showOnRelisting()
	}
}

func (s *State) decide(commit, run, format string, args ...any) {
	s.Stack.Decision = Decision{At: s.Env.Now, Commit: commit, Run: run, Reason: fmt.Sprintf(format, args...)}
}

func (s *State) hold(o Observation) {
	if o.Settings != nil {
		s.Stack.Settings = *o.Settings
	}
	s.Stack.Gone = s.Stack.Gone && o.Hold.Kind == Removed
	if o.Hold.Kind == NoRef {
		s.Stack.HighestTag, s.Stack.TagDeleted = "", false
	}
	if s.Stack.Hold != nil && *s.Stack.Hold == *o.Hold && s.Stack.Decision.Commit == o.Commit {
		return
	}
	s.Stack.Hold = o.Hold
	s.decide(o.Commit, "", "%s", o.Hold.Reason)
}

func (s *State) desire(revision Revision) {
	previous, held := s.Stack.Desired, s.Stack.Hold
	deletedTag := s.Stack.followTag(revision.At.AnyTag(), s.Stack.Settings.Source == revision.Target.Settings.Source)
	if revision.Target.Settings.TTL != s.Stack.Settings.TTL || s.Stack.Settings.PreviewOnly || s.Stack.Held(Removed) {
		s.restartTTL()
	}
	if revision.Target.Settings.PromoteFrom != s.Stack.Settings.PromoteFrom {
		s.Stack.Prover = ""
	}
	s.Stack.Settings, s.Stack.Hold, s.Stack.Gone = revision.Target.Settings, nil, false
	if deletedTag {
		s.decide(previous.Commit, "", "tag %s was deleted, which rolls nothing back; push a tag above %s to deploy",
			previous.At.AnyTag(), revision.At.AnyTag())
		return
	}
	// A request's code comes with the values of the stack that it stands for.
	if revision.Merge == nil {
		s.takePromoted(revision.Needs)
		revision = revision.With(s.Stack.ValuesFor(s.Stack.Settings))
	}
	s.Stack.Desired = &revision
	s.Stack.noteOrigin(revision.Head)
	s.noteEquals(revision)
	if deployed := s.Stack.Deployed; deployed != nil && deployed.Fingerprint == revision.Fingerprint && !s.Stack.Dirty {
		s.Stack.Level = Level{revision.Commit, revision.Fingerprint}
	}
	s.Stack.proveDesired()

	switch {
	case s.Stack.Settings.PreviewOnly:
		s.previewOnly(previous, revision)
	case s.Stack.Pin != nil:
		if previous.Commit != revision.Commit || previous.Fingerprint != revision.Fingerprint {
			s.Stack.Behind = s.Stack.Behind || previous.Fingerprint != revision.Fingerprint
			s.decide(revision.Commit, "", "%s", s.Stack.pinned())
			s.notifyPinned(revision.Commit)
		}
	case s.Stack.Behind:
		s.catchUp("the stack is no longer pinned")
	case previous == nil:
		s.deploy(revision, "the stack is new")
	case previous.Target.Settings.PreviewOnly:
		s.deploy(revision, "it no longer has `mode: preview`")
	case previous.Fingerprint != revision.Fingerprint:
		s.deploy(revision, joinWords(revision.Fingerprint.Changes(previous.Fingerprint))+" changed")
	case held != nil && held.Kind == Removed:
		s.Stack.Teardown = Teardown{}
		s.deploy(revision, "the stack is listed again")
	case s.Stack.failure() != nil && revision.Merge != nil && revision.Merge.Round != previous.Merge.Round:
		s.deploy(revision, "it was asked for again")
	case s.Stack.failure() != nil && createChanged(*previous, revision):
		s.deploy(revision, "create changed")
	case previous.Commit != revision.Commit || held != nil:
		s.pass(revision)
	}
}

// previewOnly previews what any other stack would deploy.
func (s *State) previewOnly(previous *Revision, revision Revision) {
	const why = "it has `mode: preview`"
	if previous == nil || previous.Fingerprint != revision.Fingerprint || !previous.Target.Settings.PreviewOnly {
		superseded := s.supersedeStale()
		for _, r := range s.open() {
			if r.showsPreview() && r.State.Active() {
				s.cancel(r, "a newer commit")
			}
		}
		r := s.newRun(Preview, revision, Cause{Kind: CausePush}, "", why)
		r.Commits = []string{revision.Commit}
		s.nameSuccessor(superseded...)
		s.decide(revision.Commit, r.ID, why+", so this is only previewed")
	} else if previous.Commit != revision.Commit {
		for _, r := range s.open() {
			if r.showsPreview() && r.Cancel == nil {
				s.follow(r, revision.Commit)
			}
		}
		s.decide(revision.Commit, "", "nothing that the stack watches changed")
	}
}

// showsPreview reports whether the run is a preview that commits' statuses show.
func (r *Run) showsPreview() bool { return r.Operation == Preview && len(r.Commits) > 0 }

// createChanged reports a change of create. It is in no fingerprint, but reruns a
// failed stack, since it is the remedy that a refused creation names.
func createChanged(a, b Revision) bool {
	return !reflect.DeepEqual(a.Target.Settings.Create, b.Target.Settings.Create)
}

// lastDeploy returns the open up or destroy that was queued last, or nil. A rotation does
// not count, since it leaves the stack with whatever code the others give it.
func (s *State) lastDeploy() *Run {
	for _, r := range slices.Backward(s.open()) {
		if r.Kind().Deploys && r.Purpose != Rotation {
			return r
		}
	}
	return nil
}

// delivers reports whether a run is on its way to deploying a revision.
func (r *Run) delivers(revision Revision) bool {
	return r != nil && r.Kind().Delivers && r.Cancel == nil && r.Revision.Fingerprint == revision.Fingerprint && !r.partial()
}

// deploy sees to it that a new desired revision ends up deployed.
func (s *State) deploy(revision Revision, why string) {
	s.deployFor(Origin{Reason: why, Cause: Cause{Kind: CausePush}}, revision)
}

// deployFor is [State.deploy] for any origin.
func (s *State) deployFor(origin Origin, revision Revision) {
	superseded, deployed, why := s.supersedeStale(), s.Stack.Deployed, origin.Reason
	switch last := s.lastDeploy(); {
	// A run that has lost its pin is superseded as soon as it has to wait.
	case last.delivers(revision) && !last.Kind().Pins:
		s.follow(last, revision.Commit)
		s.decide(revision.Commit, last.ID, "%s, to what run %s is already deploying", why, last.ID)
	case last == nil && !s.Stack.Dirty && deployed != nil && deployed.Fingerprint == revision.Fingerprint:
		s.Stack.Attempted, s.Stack.InputsTried = deployed, deployed.Inputs
		s.decide(revision.Commit, "", "%s, but run %s already deployed exactly this", why, deployed.Run)
		s.notify(revision.Commit, deployed.Run, StatusSuccess, "Already deployed")
	default:
		r := s.newRun(Up, revision, origin.Cause, origin.By, why)
		s.decide(revision.Commit, r.ID, "%s", why)
	}
	s.nameSuccessor(superseded...)
}

// pass handles a commit that changes nothing for the stack. Such a commit shows
// the status of the run that it is still waiting for, or that failed, so that
// an unrelated push cannot turn a red branch green.
func (s *State) pass(revision Revision) {
	const unchanged = "nothing that the stack watches changed"
	last, failure := s.lastDeploy(), s.Stack.failure()
	switch {
	case last.delivers(revision):
		// A run that needs no proof of its files must not take up later ones.
		if last.State == Queued && last.Approval == nil && (last.ID != s.Stack.Excused || s.Stack.Settings.PromoteFrom == "") {
			// Nothing has been made from the older commit, which a force push may have removed.
			last.Revision, last.Commit = revision, CommitInfo{}
		}
		s.follow(last, revision.Commit)
		s.decide(revision.Commit, last.ID, "%s since the commit for which run %s was queued", unchanged, last.ID)
	case last != nil && last.Operation == Up && last.Cancel != nil:
		s.follow(last, revision.Commit)
		s.decide(revision.Commit, "", "%s, and run %s is being cancelled", unchanged, last.ID)
	case failure != nil:
		s.decide(revision.Commit, "", "%s since run %s, which ended as %s; push a fix, or %s",
			unchanged, failure.Run, failure.State, cmp.Or(s.anyRun(failure.Run), &Run{Stack: s.Stack.Name, Operation: failure.Operation}).Again())
		status, description := describeEnd(failure.Operation, failure.State, failure.Error)
		s.notify(revision.Commit, failure.Run, status, description)
	case s.Stack.Deployed != nil:
		s.decide(revision.Commit, "", "%s since %s, which is deployed", unchanged, Short(s.Stack.Deployed.Commit))
	default:
		s.decide(revision.Commit, "", "%s; deploy it with `stackrun run %s up`", unchanged, s.Stack.Name)
	}
}

func joinWords(words []string) string {
	if n := len(words); n > 1 {
		return strings.Join(words[:n-1], ", ") + " and " + words[n-1]
	}
	return strings.Join(words, "")
}
