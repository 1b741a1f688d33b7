package lifecycle

import (
	"cmp"
	"time"

	"github.com/stackrun/stackrun/internal/change"
)

// The topics that are not states of a run.
const (
	TopicDrifted      = "drifted"
	TopicDriftCleared = "drift_cleared"
	TopicAttention    = "needs_attention"
	TopicEmergency    = "emergency"
	TopicUnpromoted   = "unpromoted"
	// These are about no run.
	TopicPaused  = "paused"
	TopicResumed = "resumed"
	TopicFrozen  = "frozen"
	TopicThawed  = "thawed"
)

// Announcement tells the outside of a step in a run's life. Its JSON is public: it is
// the detail of an EventBridge event and the body of a webhook.
type Announcement struct {
	// Topic is the state that the run has entered, or one of the other topics.
	Topic string `json:"topic"`
	Run   string `json:"run"`
	// ID is set in place of Run by one that is about no run. Stack is then a pattern, for a freeze.
	ID string `json:"id,omitempty"`
	// Sequence orders a run's announcements, which may arrive in any order or twice.
	Sequence   int           `json:"sequence"`
	At         time.Time     `json:"at"`
	Stack      string        `json:"stack"`
	Repository string        `json:"repository"`
	Commit     string        `json:"commit"`
	Pull       string        `json:"pull,omitempty"`
	Operation  Operation     `json:"operation"`
	By         string        `json:"by,omitempty"`
	Changes    change.Counts `json:"changes"`
	Detail     string        `json:"detail,omitempty"`
	// Causes say who has changed the AWS resources that have drifted.
	Causes []change.Cause `json:"causes,omitempty"`
}

func (s *State) announce(r *Run, topic, detail string) {
	r.Announcements++
	s.Announcements = append(s.Announcements, Announcement{
		Topic: topic, Run: r.ID, Sequence: r.Announcements, At: s.Env.Now, Stack: r.Record().Stack, Repository: r.Repository,
		Commit: r.Revision.Commit, Pull: r.Pull, Operation: r.Operation, By: r.By, Changes: r.Changes, Detail: Clip(detail, 2000),
	})
}

// Subject returns the ID that, with the sequence, tells the announcement from all others.
func (a Announcement) Subject() string { return cmp.Or(a.Run, a.ID) }

// announceHold announces that a person has put a hold on the stack, or lifted one.
func (s *State) announceHold(topic, by, detail string) {
	s.Announcements = append(s.Announcements, Announcement{
		Topic: topic, ID: s.Env.NewRunID(), Sequence: 1, At: s.Env.Now, Stack: s.Stack.Name, Repository: s.Stack.Repository, By: by, Detail: detail,
	})
}

// announceState announces a run's state if it is a new one.
func (s *State) announceState(r *Run) {
	// A plan that is being inquired into is not back in the queue for long enough to be news.
	if r.Announced == r.State || (r.State == Queued && r.undecided()) {
		return
	}
	detail := FirstLine(r.Error)
	switch {
	case r.Announced == "":
		detail = r.Reason
	case r.Wait != nil:
		detail = r.Wait.Reason
	}
	r.Announced = r.State
	s.announce(r, string(r.State), detail)
}
