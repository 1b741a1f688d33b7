package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Status is the state of a commit status. Each Git host has its own words for these.
type Status string

// The statuses.
const (
	StatusPending   Status = "pending"
	StatusRunning   Status = "running"
	StatusSuccess   Status = "success"
	StatusFailure   Status = "failure"
	StatusCancelled Status = "cancelled"
	// StatusSkipped is for a commit that a later one made unnecessary.
	StatusSkipped Status = "skipped"
)

// CommitStatus is a commit status to post.
type CommitStatus struct {
	Commit      string `json:"commit"`
	Context     string `json:"context"`
	Status      Status `json:"status"`
	Description string `json:"description"`
	Run         string `json:"run,omitempty"`
	// Plan numbers the plan with which the run awaits approval, if it does.
	Plan int `json:"plan,omitempty"`
	// Pull is the request whose previews the status sums up, if it does.
	Pull int `json:"pull,omitempty"`
	// Relisted is the commit's branch, if the run is not of its code, but follows from its change to the stack's entry.
	Relisted string `json:"relisted,omitempty"`
	// Elsewhere is the commit's repository, if that is not the stack's. It is set until the status is stored.
	Elsewhere string `json:"-"`
	// Link is the page behind the status, and Branch the one that its run deploys. They are set as it is sent.
	Link   string `json:"-"`
	Branch string `json:"-"`
}

// Audience is who hears of a run, and what they have been told.
type Audience struct {
	// Commits are those whose status shows this run, and Reported is what they
	// were last told.
	Commits  []string `json:"commits,omitempty"`
	Reported string   `json:"reported,omitempty"`
	// Announced is the last state among its Announcements.
	Announced     RunState `json:"announced,omitempty"`
	Announcements int      `json:"announcements,omitempty"`
	// Share is the key in a comment's link to the run's diff, where diffs are public.
	Share string `json:"share,omitempty"`
}

// SettingsContext names the status of a commit's stackrun.yaml. A stack's
// status is named SettingsContext/<stack>.
const SettingsContext = "stackrun"

// notify asks for a status, in place of any asked for earlier on the same commit.
func (s *State) notify(commit, run string, status Status, description string) {
	if s.Stack.Pull != "" {
		// A request has one status for all of its stacks.
		return
	}
	place, known := s.Stack.statusPlace(commit)
	if !known {
		return
	}
	wanted := CommitStatus{
		Commit: place.Commit, Context: SettingsContext + "/" + s.Stack.Name, Status: status, Description: description, Run: run, Relisted: s.relistedOn(commit, run),
	}
	if place.Repository != s.Stack.Repository {
		// The right to write there is no right to approve, so it gets no buttons. Nor does a relisting.
		wanted.Elsewhere = place.Repository
	} else if r := s.Run(run); wanted.Relisted == "" && r != nil && r.State == AwaitingApproval {
		wanted.Plan = r.Approval.Plan
	}
	s.Statuses = append(slices.DeleteFunc(s.Statuses, func(n CommitStatus) bool { return n.Commit == place.Commit }), wanted)
}

// follow makes a commit's status show a run from now on.
func (s *State) follow(r *Run, commit string) {
	if slices.Contains(r.Commits, commit) {
		return
	}
	if len(r.Commits) >= maxCommits {
		// The first commit is the one that caused the run, so the second makes room.
		s.notify(r.Commits[1], r.ID, StatusSkipped, "See the later commits")
		r.Commits = slices.Delete(r.Commits, 1, 2)
	}
	r.Commits = append(r.Commits, commit)
	status, description := r.Describe()
	s.notify(commit, r.ID, status, description)
}

// report asks for the statuses of a run whose description has changed.
func (s *State) report(r *Run) {
	status, description := r.Describe()
	if (len(r.Commits) == 0 && r.Pull == "") || description == r.Reported {
		return
	}
	r.Reported = description
	if r.Pull != "" {
		s.Moved = append(s.Moved, r)
	}
	for _, commit := range r.Commits {
		s.notify(commit, r.ID, status, description)
	}
}

// Describe returns the status that shows the run.
func (r *Run) Describe() (Status, string) {
	switch r.State {
	case Queued, Starting:
		switch {
		case r.Wait != nil && r.Wait.Gate == GateAttention:
			return StatusFailure, "Needs attention: " + r.Wait.Reason
		case r.Held() && r.Wait.Failed:
			return StatusFailure, "Held: " + r.Wait.Rooted()
		case r.Held():
			return StatusPending, "Waiting: " + r.Wait.Reason
		case r.Wait != nil && r.Wait.Gate == GateRetry, r.Wait == nil && len(r.Attempts) > 1+r.Plans:
			// The same words for each try, since a host takes only so many statuses.
			return StatusPending, "Queued to be tried again"
		default:
			return StatusPending, "Queued"
		}
	case AwaitingApproval:
		text := "Awaiting approval: " + r.Changes.String()
		if r.Operation == Destroy {
			text = "Awaiting approval to destroy: " + r.Changes.String()
		}
		if a := r.Approval; a.Plan > 1 {
			text += fmt.Sprintf(" (plan %d)", a.Plan)
		}
		if a := r.Approval; a.Lacks != "" {
			text += "; needs " + a.Lacks
		}
		if r.Unpromoted != nil {
			text += "; not promoted from " + r.Unpromoted.From
		}
		if r.Wait != nil && r.Wait.Gate == GateFreeze {
			text += "; frozen"
		}
		return StatusPending, text
	case Running:
		return StatusRunning, cmp.Or(map[Operation]string{Preview: "Previewing", Destroy: "Destroying"}[r.Operation], "Deploying")
	case Succeeded:
		if r.Operation == Preview {
			return StatusSuccess, "Previewed, not deployed: " + r.Changes.String()
		}
		done := "Deployed"
		if r.Operation == Destroy {
			done = "Destroyed"
		}
		if len(r.Warnings) > 0 {
			return StatusSuccess, done + " with a warning: " + r.Warnings[0]
		}
		return StatusSuccess, done + ": " + r.Changes.String()
	default:
		return describeEnd(r.Operation, r.State, r.Error)
	}
}

// describeEnd describes a run that ended without success.
func describeEnd(operation Operation, state RunState, reason string) (Status, string) {
	undone := "Not deployed: "
	if operation == Destroy {
		undone = "Not destroyed: "
	}
	reason = Clip(FirstLine(reason), maxEventText)
	switch state {
	case Superseded:
		return StatusSkipped, undone + reason
	case Cancelled, Rejected:
		return StatusCancelled, undone + reason
	default:
		return StatusFailure, strings.ToUpper(string(state[:1])) + string(state[1:]) + ": " + reason
	}
}
