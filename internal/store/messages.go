package store

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

// Bus stands for EventBridge among an event's sinks. No notification can have this name.
const Bus = "(EventBridge)"

// Comment is a comment on a request: its one report, or a reply.
type Comment struct {
	Pull int `json:"pull"`
	// Marker begins the comment. Nobody can guess it, and so have theirs taken for it.
	Marker string `json:"marker"`
	ID     int64  `json:"id,omitempty"`
	// Command is what a reply answers, and Text what it says.
	Command string `json:"command,omitempty"`
	Text    string `json:"text,omitempty"`
	// Taken is true while a handler may be posting it.
	Taken bool `json:"taken,omitempty"`
	// Digest identifies what was last posted. Shown says, by the host's clock, since
	// when the comment has shown each commit and plan that is in it.
	Digest string               `json:"digest,omitempty"`
	Shown  map[string]time.Time `json:"shown,omitempty"`
	// Previews says which of them it has shown when, for the approvals that count after the merge.
	Previews lifecycle.Showings `json:"previews,omitempty"`
}

// Event is an announcement, with the sinks that have yet to get it.
type Event struct {
	lifecycle.Announcement
	Sinks []string `json:"sinks"`
}

func newMarker() string { return "<!-- stackrun " + rand.Text() + " -->" }

// wantComment asks for a request's report to be brought up to date.
func (t *tx) wantComment(ctx context.Context, repository, pull string) error {
	number, _ := strconv.Atoi(pull)
	status, found, err := load[Status](ctx, t, commentKey(repository, number, ""))
	if err != nil {
		return err
	}
	status.Wanted++
	if !found {
		status.Repository, status.Comment = repository, &Comment{Pull: number, Marker: newMarker()}
	}
	return t.putStatus(status)
}

func (t *tx) reply(repository string, pull int, command, text string) error {
	return t.putStatus(Status{Repository: repository, Wanted: 1, Comment: &Comment{
		Pull: pull, Marker: newMarker(), Command: command, Text: lifecycle.Clip(text, 20_000),
	}})
}

// Report returns the record of a request's report. It is empty if there is none.
func (s *Store) Report(ctx context.Context, repository string, pull int) (Comment, error) {
	status, err := get[Status](ctx, s, commentKey(repository, pull, ""))
	if errors.Is(err, ErrNotFound) {
		return Comment{}, nil
	} else if err != nil {
		return Comment{}, err
	}
	return *status.Comment, nil
}

// Echo asks for the report of the request that a commit merged, if it merged one.
func (s *Store) Echo(ctx context.Context, repository, commit string) error {
	pull, err := get[string](ctx, s, mergeKey(repository, commit))
	if errors.Is(err, ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return s.update(ctx, func(t *tx) error { return t.wantComment(ctx, repository, pull) })
}

// announce sends an announcement to the sinks that want to hear of its stack, or of one of some others.
func (t *tx) announce(a lifecycle.Announcement, others ...string) error {
	event := &Event{Announcement: a}
	if t.store.Bus {
		event.Sinks = []string{Bus}
	}
	if in := t.store.Limits; in != nil {
		for _, name := range slices.Sorted(maps.Keys(in.Notifications)) {
			wants := func(stack string) bool {
				return in.Notifications[name].Wants(a.Topic, stack, a.Operation == lifecycle.Preview || a.Operation == lifecycle.Inventory)
			}
			if wants(a.Stack) || slices.ContainsFunc(others, wants) {
				event.Sinks = append(event.Sinks, name)
			}
		}
	}
	if len(event.Sinks) == 0 {
		return nil
	}
	return t.putStatus(Status{Repository: a.Repository, Wanted: 1, Event: event})
}

// Quiet returns until when a Git host has asked to be left alone.
func (s *Store) Quiet(ctx context.Context, host string) (time.Time, error) {
	until, err := get[time.Time](ctx, s, quietKey(host))
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return until, err
}

// KeepQuiet records that a Git host has asked to be left alone.
func (s *Store) KeepQuiet(ctx context.Context, host string, until time.Time) error {
	return s.update(ctx, func(t *tx) error {
		known, _, err := load[time.Time](ctx, t, quietKey(host))
		if err != nil || known.After(until) {
			return err
		}
		return put(t, quietKey(host), until, schedule{})
	})
}

func (s Status) key() table.Key {
	switch {
	case s.Comment != nil:
		return commentKey(s.Repository, s.Comment.Pull, s.Comment.Command)
	case s.Event != nil:
		return eventKey(s.Event.Subject(), s.Event.Sequence)
	default:
		return statusKey(s.Repository, s.Commit, s.Context)
	}
}

// retention returns when a message that has been sent may be dropped. A report is
// kept, as its request can come back to life at any time.
func (s Status) retention(now time.Time) time.Time {
	switch {
	case s.Comment != nil && s.Comment.Command == "":
		return time.Time{}
	case s.Event != nil:
		return now.Add(24 * time.Hour)
	default:
		return now.Add(statusRetention)
	}
}

// String names the message for people.
func (s Status) String() string {
	switch {
	case s.Comment != nil:
		return "a comment on " + s.Repository + "#" + strconv.Itoa(s.Comment.Pull)
	case s.Event != nil && s.Event.Run == "":
		return "the notification " + s.Event.Topic + " of " + s.Event.Stack
	case s.Event != nil:
		return "the notification " + s.Event.Topic + " of run " + s.Event.Run
	default:
		return "status " + s.Context + " of " + lifecycle.Short(s.Commit)
	}
}
