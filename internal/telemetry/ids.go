// Package telemetry is stackrun's own log and its metrics. A line takes the IDs of
// what it is about from its context, so that one query follows a delivery through
// every function to its runs. A metric is a log line in CloudWatch's embedded format,
// which needs no call and no permission.
//
// Lines hold names, IDs and errors, and never a delivery's body, a setting's value or
// a program's output.
package telemetry

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

// IDs say what a line is about.
type IDs struct {
	// Delivery holds several, with spaces between them, where one reading of Git served them all.
	Delivery                        string
	Repository, Stack, Run, Attempt string
}

type idsKey struct{}

// With returns a context whose lines have the IDs that are set, besides those that it had.
func With(ctx context.Context, ids IDs) context.Context {
	return context.WithValue(ctx, idsKey{}, ids.over(From(ctx)))
}

// WithRun is [With] for the IDs of a run, which may be nil.
func WithRun(ctx context.Context, run *lifecycle.Run) context.Context {
	if run == nil {
		return ctx
	}
	return With(ctx, IDs{Delivery: run.Delivery, Repository: run.Repository, Stack: run.Stack, Run: run.ID})
}

// From returns a context's IDs.
func From(ctx context.Context) IDs {
	ids, _ := ctx.Value(idsKey{}).(IDs)
	return ids
}

func (ids IDs) over(base IDs) IDs {
	return IDs{
		Delivery: cmp.Or(ids.Delivery, base.Delivery), Repository: cmp.Or(ids.Repository, base.Repository),
		Stack: cmp.Or(lifecycle.ParseRecordID(ids.Stack).Stack, base.Stack), Run: cmp.Or(ids.Run, lifecycle.RunOf(ids.Attempt), base.Run),
		Attempt: cmp.Or(ids.Attempt, base.Attempt),
	}
}

func (ids IDs) attrs() []slog.Attr {
	return slices.DeleteFunc([]slog.Attr{
		slog.String("delivery", ids.Delivery), slog.String("repository", ids.Repository), slog.String("stack", ids.Stack),
		slog.String("run", ids.Run), slog.String("attempt", ids.Attempt),
	}, func(a slog.Attr) bool { return a.Value.String() == "" })
}
