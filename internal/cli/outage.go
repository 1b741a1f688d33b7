package cli

import (
	"context"
	"time"

	"github.com/stackrun/stackrun/internal/protocol"
)

// insist repeats a call until stackrun itself answers it, or has been away for limit.
func insist[T any](ctx context.Context, limit time.Duration, call func() (T, error)) (T, error) {
	began := time.Now()
	for poll := (poller{}); ; poll.wait() {
		value, err := call()
		if err == nil || protocol.Refused(err) || ctx.Err() != nil || time.Since(began) > limit {
			return value, err
		}
	}
}

// keepGetting is [get] for a command that is following something. The address has worked
// before, so a failure is worth waiting out.
func keepGetting[Out any](ctx context.Context, a *app, path string, query ...string) (Out, error) {
	return insist(ctx, outageLimit, func() (Out, error) { return get[Out](ctx, a, path, query...) })
}
