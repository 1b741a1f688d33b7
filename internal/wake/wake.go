// Package wake takes a record that needs attention to its handler. A stream
// record and the tick lead to the same call, so the tick makes up for whatever
// the stream drops. Handlers read the record again and do what is due, which
// makes a repeated or late call harmless. It changes nothing itself but the due time of a
// record whose handler has failed.
package wake

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/telemetry"
)

// retryPause is how long a record whose handler failed is left alone.
const retryPause = 20 * time.Second

// Handler does what is due on a record.
type Handler interface {
	Serve(ctx context.Context, key table.Key) error
}

// Router knows the handlers by their names in [store.Handler].
type Router struct {
	Store    *store.Store
	Handlers map[string]Handler
}

// Serve calls a record's handler. If that fails the record is put off, and the
// failure is only logged: one bad record must not hold up those behind it. An
// error means that not even that worked.
func (r *Router) Serve(ctx context.Context, key table.Key) error {
	handler, ok := r.Handlers[store.Handler(key)]
	if !ok {
		return nil
	}
	ctx = telemetry.With(ctx, subject(key))
	err := guarded(ctx, handler, key)
	if err == nil || ctx.Err() != nil {
		return err
	}
	slog.ErrorContext(ctx, "serving a record", "record", key.String(), "error", err)
	if postponeErr := r.Store.Postpone(ctx, key, retryPause); postponeErr != nil {
		return errors.Join(err, postponeErr)
	}
	return nil
}

// subject returns what a record's key says that it is about.
func subject(key table.Key) telemetry.IDs {
	switch kind, name := store.Parse(key); kind {
	case store.KindRequest, store.KindRepository, store.KindCommand, store.KindOpen, store.KindGaps:
		return telemetry.IDs{Repository: name}
	case store.KindPull:
		repository, _ := store.ParsePull(key)
		return telemetry.IDs{Repository: repository}
	case store.KindStack, store.KindLinks:
		return telemetry.IDs{Stack: name}
	default:
		return telemetry.IDs{}
	}
}

// guarded keeps a panic over one record from taking the whole batch with it.
func guarded(ctx context.Context, handler Handler, key table.Key) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v", p)
		}
	}()
	return handler.Serve(ctx, key)
}

// Tick serves every record that is due, the longest waiting first.
func (r *Router) Tick(ctx context.Context) error {
	keys, err := r.Store.Table.Due(ctx, r.Store.Now())
	if err != nil {
		return err
	}
	return r.Store.Each(len(keys), func(i int) error { return r.Serve(ctx, keys[i]) })
}
