// Package report sends commit statuses, comments and notifications. Each is a record
// that is written together with its cause, so a receiver that is down delays it and
// cannot lose it. Only the latest state of each is sent, and by one handler at a time,
// so an old "pending" cannot land on top of a result. It writes only those records, and
// never a stack or a run.
package report

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/telemetry"
)

const (
	// A post is given up well before another handler may take over.
	postTimeout = 25 * time.Second
	// Lease is how long a handler has a status to itself.
	Lease = 45 * time.Second
	// maxRefusals is about a day of tries, for someone to mend a token.
	maxRefusals = 300
)

// Reporter sends messages.
type Reporter struct {
	Store        *store.Store
	Installation config.Provider
	Hosts        forge.Directory
	Artifacts    objects.Reader
	// URL is the API's address, for links.
	URL string
	// Secret reads a notification's secret.
	Secret func(ctx context.Context, name string) (string, error)
	// Publish puts an event on EventBridge. It is nil where there is none.
	Publish func(context.Context, lifecycle.Announcement) error
}

// Serve sends the message with the given key, if it is due.
func (r *Reporter) Serve(ctx context.Context, key table.Key) error {
	var taken store.Status
	err := r.Store.UpdateStatus(ctx, key, func(s *store.Status, now time.Time) {
		taken = store.Status{}
		if s.Pending() && !s.NotBefore.After(now) {
			if c := s.Comment; c != nil && c.Taken {
				// The handler before this one never said how far it came.
				c.Digest = unknown
			} else if c != nil {
				c.Taken = true
			}
			s.NotBefore = now.Add(Lease)
			taken = *s
		}
	})
	if err != nil || !taken.Pending() {
		return err
	}
	sendErr := r.send(ctx, &taken)
	logSent(ctx, taken, sendErr)
	return r.Store.UpdateStatus(ctx, key, func(s *store.Status, now time.Time) {
		if s.NotBefore.Equal(taken.NotBefore) {
			s.Comment, s.Event = taken.Comment, taken.Event
			if s.Comment != nil {
				s.Comment.Taken = false
			}
			settle(s, taken.Wanted, sendErr, now)
			return
		}
		// The lease ran out, so this post may have landed after a newer one.
		s.Wanted++
		if s.Comment != nil {
			s.Comment.Digest = unknown
		}
	})
}

func logSent(ctx context.Context, message store.Status, err error) {
	ids := telemetry.IDs{Delivery: message.Delivery, Repository: message.Repository, Run: message.Run}
	if event := message.Event; event != nil {
		ids.Stack, ids.Run = event.Stack, event.Run
	}
	ctx = telemetry.With(ctx, ids)
	switch {
	case err != nil:
		slog.WarnContext(ctx, "sending a message", "message", message.String(), "error", err)
	case message.Event != nil:
		slog.InfoContext(ctx, "event sent", "topic", message.Event.Topic)
	case message.Comment != nil:
		slog.InfoContext(ctx, "comment updated", "pull", strconv.Itoa(message.Comment.Pull))
	default:
		slog.InfoContext(ctx, "status posted", "commit", message.Commit, "context", message.Context, "status", message.Status)
	}
}

// send sends a message, and notes in it what came of that.
func (r *Reporter) send(ctx context.Context, message *store.Status) error {
	if message.Run != "" {
		if err := r.Store.Echo(ctx, message.Repository, message.Commit); err != nil {
			return err
		}
	}
	repository, _ := r.Installation.Current().Repository(message.Repository)
	var quiet time.Time
	if message.Event == nil {
		var err error
		if quiet, err = r.Store.Quiet(ctx, repository.Host); err != nil {
			return err
		}
	}
	switch now := r.Store.Now(); {
	case quiet.After(now):
		return &forge.Error{Err: errors.New("the host has asked for a pause"), RetryAfter: quiet.Sub(now)}
	case message.NotBefore.Sub(now) < postTimeout:
		return errors.New("too little of the lease was left to post in")
	}
	postCtx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	if message.Event != nil {
		return r.notify(postCtx, message.Event)
	}
	err := r.post(postCtx, message)
	if answer, ok := errors.AsType[*forge.Error](err); ok && answer.RetryAfter > 0 {
		// A rate limit is the credential's, so it holds for every other message too.
		return errors.Join(err, r.Store.KeepQuiet(ctx, repository.Host, r.Store.Now().Add(min(answer.RetryAfter, time.Hour))))
	}
	return err
}

func (r *Reporter) post(ctx context.Context, message *store.Status) error {
	host, err := r.Hosts.Host(message.Repository)
	if err != nil {
		return err
	}
	if message.Comment != nil {
		return r.comment(ctx, host, message.Repository, message.Comment)
	}
	notice, page := message.CommitStatus, protocol.CommitPage(message.Repository, message.Commit)
	if notice.Run != "" {
		page = protocol.RunPage(notice.Run)
	}
	notice.Link = r.link(page)
	// GitLab files a status under a branch, and would guess one.
	installation := r.Installation.Current()
	notice.Branch = notice.Relisted
	if listed, _ := installation.Repository(message.Repository); installation.Hosts[listed.Host].Type == config.GitLab && notice.Run != "" && notice.Branch == "" {
		run, err := r.Store.Run(ctx, notice.Run)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if err == nil && run.Pull == "" {
			notice.Branch = run.Revision.At.Branch
		}
	}
	return host.PostStatus(ctx, message.Repository, notice)
}

// link returns the address of a path of the api function's.
func (r *Reporter) link(path string) string {
	if r.URL == "" {
		return ""
	}
	return strings.TrimRight(r.URL, "/") + path
}

func settle(s *store.Status, posted int64, err error, now time.Time) {
	if err == nil {
		s.Posted, s.NotBefore, s.Failures, s.Error = posted, time.Time{}, 0, ""
		return
	}
	s.Failures++
	s.Error, s.NotBefore = lifecycle.Clip(err.Error(), 500), now.Add(forge.Pause(err, s.Failures))
	if answer, ok := errors.AsType[*forge.Error](err); s.Failures >= maxRefusals && (s.Event != nil || (ok && answer.Refused)) {
		s.Posted = posted
	}
}
