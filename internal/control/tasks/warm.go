package tasks

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// dismiss stops a task that is no longer kept warm, whether or not it is leaving by itself.
func (sup *Supervisor) dismiss(ctx context.Context, stack string, w lifecycle.WarmTask) error {
	callCtx, cancel := context.WithTimeout(ctx, launcherTimeout)
	defer cancel()
	slog.InfoContext(ctx, "stopping a warm task", "task", w.Task, "reason", w.Leaving)
	status := sup.look(callCtx, w.Task, "it is no longer kept warm: "+w.Leaving)
	_, err := sup.Store.UpdateStack(ctx, stack, func(s *lifecycle.State) error {
		if status.Phase == launch.Stopped {
			s.TaskStopped("", w.Task, status.Reason)
		} else {
			s.TaskLingers(w.Task, status.Phase == launch.Missing)
		}
		return nil
	})
	return err
}

// awaitOffers stays with a stack until its offers are claimed or given up. Giving one up
// makes the stack due, and its own wake-up follows.
func (sup *Supervisor) awaitOffers(ctx context.Context, state *lifecycle.State) (err error) {
	for err == nil && slices.ContainsFunc(state.Runs, func(r *lifecycle.Run) bool { return r.Current().Offered() }) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(250 * time.Millisecond):
		}
		state, err = sup.Store.Advance(ctx, state.Stack.Name)
	}
	return err
}
