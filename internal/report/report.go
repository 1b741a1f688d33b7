// Package report posts commit statuses. A status is a record that is written
// together with its cause, so a host that is down delays it and cannot lose it.
// Only the latest state of each is posted, and by one handler at a time, so an
// old "pending" cannot land on top of a result.
package report

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
)

const (
	// A post is given up well before another handler may take over.
	postTimeout = 25 * time.Second
	// Lease is how long a handler has a status to itself.
	Lease = 45 * time.Second
	// maxRefusals is about a day of tries, for someone to mend a token.
	maxRefusals = 300
)

// Reporter posts statuses.
type Reporter struct {
	Store *store.Store
	Hosts forge.Directory
}

// Serve posts the status with the given key, if it is due.
func (r *Reporter) Serve(ctx context.Context, key table.Key) error {
	var taken store.Status
	err := r.Store.UpdateStatus(ctx, key, func(s *store.Status, now time.Time) {
		taken = store.Status{}
		if s.Pending() && !s.NotBefore.After(now) {
			s.NotBefore = now.Add(Lease)
			taken = *s
		}
	})
	if err != nil || !taken.Pending() {
		return err
	}
	postErr := r.post(ctx, taken)
	if postErr != nil {
		slog.WarnContext(ctx, "posting a status", "repository", taken.Repository, "commit", taken.Commit, "context", taken.Context, "error", postErr)
	}
	return r.Store.UpdateStatus(ctx, key, func(s *store.Status, now time.Time) {
		if s.NotBefore.Equal(taken.NotBefore) {
			settle(s, taken.Wanted, postErr, now)
		} else {
			// The lease ran out, so this post may have landed after a newer one.
			s.Wanted++
		}
	})
}

func (r *Reporter) post(ctx context.Context, status store.Status) error {
	if status.NotBefore.Sub(r.Store.Now()) < postTimeout {
		return errors.New("too little of the lease was left to post in")
	}
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	host, err := r.Hosts.Host(status.Repository)
	if err != nil {
		return err
	}
	return host.PostStatus(ctx, status.Repository, status.Notice)
}

func settle(s *store.Status, posted int64, err error, now time.Time) {
	if err == nil {
		s.Posted, s.NotBefore, s.Failures, s.Error = posted, time.Time{}, 0, ""
		return
	}
	s.Failures++
	s.Error = lifecycle.Clip(err.Error(), 500)
	wait := lifecycle.Backoff(s.Failures)
	if answer, ok := errors.AsType[*forge.Error](err); ok {
		wait = max(wait, min(answer.RetryAfter, time.Hour))
		if answer.Refused && s.Failures >= maxRefusals {
			s.Posted = posted
		}
	}
	s.NotBefore = now.Add(wait)
}
