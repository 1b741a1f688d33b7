package runners

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
)

const (
	// warmPause weighs how soon an idle task hears of a run against the invocations that
	// it costs. To hold its call open would be to pay for a function all the while.
	warmPause = 2 * time.Second
	// warmHold is how long a call is held open where that costs nothing.
	warmHold = 20 * time.Second
)

// Bell wakes the calls of idle runners, where one process sees every commit.
type Bell struct {
	mu   sync.Mutex
	rung chan struct{}
}

// Ring says that a record has become due, as a stack does with each offer and dismissal.
func (b *Bell) Ring(key table.Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if kind, _ := store.Parse(key); kind == store.KindStack && b.rung != nil {
		close(b.rung)
		b.rung = nil
	}
}

func (b *Bell) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.rung == nil {
		b.rung = make(chan struct{})
	}
	return b.rung
}

// Waiter is an idle runner that has shown its secret.
type Waiter struct {
	stack string
	task  lifecycle.WarmTask
}

var errNotWanted = &lifecycle.Refusal{Reason: "the task is not being kept warm"}

// AuthenticateWaiter returns the runner that ended an attempt with the hash of a secret.
func (c *Service) AuthenticateWaiter(ctx context.Context, attempt, secret string) (Waiter, error) {
	run, err := c.run(ctx, attempt)
	if err != nil {
		return Waiter{}, err
	}
	return c.waiter(ctx, run.Stack, protocol.WarmHash(secret))
}

func (c *Service) waiter(ctx context.Context, name, secretHash string) (Waiter, error) {
	stack, err := c.Store.Stack(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Waiter{}, err
	}
	state := lifecycle.State{Stack: stack, Env: lifecycle.Env{Now: c.Store.Now(), Installation: c.Store.Limits}}
	if task, wanted := state.Waiter(secretHash); wanted {
		return Waiter{name, task}, nil
	}
	return Waiter{}, errNotWanted
}

// Next returns the attempt that an idle runner is to claim, or when to ask again.
func (c *Service) Next(ctx context.Context, w Waiter) (_ protocol.Next, err error) {
	if w.task.Offer == "" && c.Bell == nil {
		return protocol.Next{Pause: warmPause}, nil
	}
	for limit := time.After(warmHold); w.task.Offer == ""; {
		rung := c.Bell.next()
		if w, err = c.waiter(ctx, w.stack, w.task.SecretHash); err != nil {
			return protocol.Next{}, err
		} else if w.task.Offer != "" {
			break
		}
		select {
		case <-rung:
		case <-limit:
			return protocol.Next{}, nil
		case <-ctx.Done():
			return protocol.Next{}, ctx.Err()
		}
	}
	run, err := c.run(ctx, w.task.Offer)
	if err != nil {
		return protocol.Next{}, err
	}
	if a := run.Attempt(w.task.Offer); a.Offered() {
		return protocol.Next{Attempt: a.ID, Code: a.Code}, nil
	}
	return protocol.Next{}, errNotWanted
}
