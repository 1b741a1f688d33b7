// Package control connects the lifecycle to the world. The [Dispatcher] reads
// Git and launches tasks, and [Runners] answers the runners. Neither decides
// anything about a stack: they gather facts, and carry out what is stored.
//
// Any call may be repeated, run beside itself, or be cut off at any point.
package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	// Lambda has no time zones of its own.
	_ "time/tzdata"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/telemetry"
)

// launcherTimeout bounds one call to the launcher.
const launcherTimeout = 20 * time.Second

// Git reads repositories.
type Git interface {
	Refs(ctx context.Context, remote forge.Remote) (selection.Refs, error)
	Tree(ctx context.Context, remote forge.Remote, commit string) (*selection.Tree, error)
}

// Dispatcher turns requests into runs, and runs into tasks.
type Dispatcher struct {
	Store        *store.Store
	Installation config.Provider
	Hosts        forge.Directory
	Git          Git
	Launcher     launch.Launcher
	// LastingDisk is true where a file:// backend outlives the task that wrote it.
	LastingDisk bool
	// SlowTick is true where the tick comes too seldom to notice that an offer has lapsed.
	SlowTick bool
}

// Serve does what is due on any record but a message to the outside.
func (d *Dispatcher) Serve(ctx context.Context, key table.Key) error {
	switch kind, name := store.Parse(key); kind {
	case store.KindRequest:
		// Folding makes the repository due, and its own wake-up follows.
		return d.Store.FoldRequests(ctx, name)
	case store.KindRepository:
		return d.serveRepository(ctx, name)
	case store.KindStack:
		return d.serveStack(ctx, name)
	case store.KindCapacity:
		return d.Store.FillPlaces(ctx)
	case store.KindPull:
		repository, pull := store.ParsePull(key)
		return d.servePull(ctx, repository, pull)
	case store.KindCommand:
		return d.serveCommand(ctx, key)
	case store.KindLinks:
		return d.Store.ServeSignal(ctx, name)
	default:
		return fmt.Errorf("nothing serves a record of the kind %q", kind)
	}
}

func (d *Dispatcher) serveStack(ctx context.Context, name string) error {
	state, err := d.Store.Advance(ctx, name)
	if err != nil {
		return err
	}
	for _, run := range state.Stuck() {
		slog.WarnContext(telemetry.WithRun(ctx, run), protocol.StuckMessage, "state", run.State)
	}
	for _, action := range state.Actions() {
		err = errors.Join(err, d.perform(ctx, action))
	}
	for _, task := range state.Dismissed() {
		err = errors.Join(err, d.dismiss(ctx, name, task))
	}
	if err == nil && d.SlowTick {
		return d.awaitOffers(ctx, state)
	}
	return err
}

// perform makes a call to the launcher and tells the stack what came of it.
func (d *Dispatcher) perform(ctx context.Context, action lifecycle.Action) error {
	// Only the call is about this attempt alone: its outcome may move the stack's other runs.
	about := telemetry.With(telemetry.WithRun(ctx, action.Run), telemetry.IDs{Attempt: action.Attempt.ID})
	callCtx, cancel := context.WithTimeout(about, launcherTimeout)
	defer cancel()
	call := d.describe
	if action.Kind == lifecycle.ActionLaunch {
		call = d.launch
	}
	outcome := call(callCtx, action)
	_, err := d.Store.UpdateStack(ctx, action.Run.Stack, func(s *lifecycle.State) error {
		outcome(s)
		return nil
	})
	return err
}

func taskOf(run *lifecycle.Run, attempt lifecycle.Attempt) launch.Task {
	return launch.Task{Attempt: attempt.ID, Code: attempt.Code, Profile: run.Revision.Target.Settings.Profile, Writes: run.Operation.Writes()}
}

func (d *Dispatcher) launch(ctx context.Context, action lifecycle.Action) func(*lifecycle.State) {
	attempt := action.Attempt
	task, err := d.Launcher.Start(ctx, taskOf(action.Run, attempt))
	if err == nil {
		slog.InfoContext(ctx, "task launched", "task", task)
		return func(s *lifecycle.State) { s.TaskLaunched(attempt.ID, task) }
	}
	slog.WarnContext(ctx, "launching a task", "error", err)
	if refused, ok := errors.AsType[*launch.Refused](err); ok {
		return func(s *lifecycle.State) { s.LaunchRefused(attempt.ID, refused.Reason, refused.Capacity) }
	}
	return func(s *lifecycle.State) { s.LaunchUncertain(attempt.ID, err.Error()) }
}

// look describes a task, after stopping it if there is a reason to.
func (d *Dispatcher) look(ctx context.Context, task, stopReason string) launch.Status {
	if stopReason != "" {
		if err := d.Launcher.Stop(ctx, task, stopReason); err != nil {
			slog.WarnContext(ctx, "stopping a task", "error", err)
		}
	}
	status, err := d.Launcher.Describe(ctx, task)
	if err != nil {
		// Not knowing is no proof that it stopped.
		slog.WarnContext(ctx, "describing a task", "error", err)
		status.Phase = launch.Alive
	}
	return status
}

// describe looks at an attempt's task, after stopping it if the action says so.
func (d *Dispatcher) describe(ctx context.Context, action lifecycle.Action) func(*lifecycle.State) {
	attempt := action.Attempt
	status := d.look(ctx, attempt.Task, action.Reason)
	return func(s *lifecycle.State) {
		switch status.Phase {
		case launch.Stopped:
			s.TaskStopped(attempt.ID, attempt.Task, status.Reason)
		case launch.Missing:
			s.TaskMissing(attempt.ID, attempt.Task)
		case launch.Alive:
			s.TaskAlive(attempt.ID, action.Reason)
		}
	}
}

// TaskStopped takes proof that the task which was launched for an attempt has stopped,
// perhaps many attempts later. A task that is not stackrun's is ignored.
func (d *Dispatcher) TaskStopped(ctx context.Context, attempt, task, reason string) error {
	run, err := d.Store.Run(ctx, lifecycle.RunOf(attempt))
	if errors.Is(err, store.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	if a := run.Attempt(attempt); run.State.Final() && a != nil && !a.Stayed {
		return nil
	}
	slog.InfoContext(telemetry.With(telemetry.WithRun(ctx, run), telemetry.IDs{Attempt: attempt}), "task stopped", "task", task, "reason", reason)
	_, err = d.Store.UpdateStack(ctx, run.Stack, func(s *lifecycle.State) error {
		s.TaskStopped(attempt, task, reason)
		return nil
	})
	return err
}

// Trigger starts an operation for an event from outside. It returns what came of it;
// an error means that the event is wrong, or that it is worth sending again.
func (d *Dispatcher) Trigger(ctx context.Context, t protocol.Trigger) (outcome string, err error) {
	if !slices.Contains(config.ScheduledOperations, string(t.Operation)) {
		return "", fmt.Errorf("%.50q is not an operation; send one of %s", t.Operation, strings.Join(config.ScheduledOperations, ", "))
	}
	if lifecycle.ParseRecordID(t.Stack).Stack != t.Stack || t.Stack == "" || len(t.Stack) > 300 {
		return "", fmt.Errorf("%.100q is not a stack's name; send one that `stackrun stacks` lists", t.Stack)
	}
	_, err = d.Store.UpdateStack(ctx, t.Stack, func(s *lifecycle.State) error {
		if run, err := s.Trigger(t.Operation, t.ID); err != nil {
			outcome = "skipped: " + err.Error()
		} else {
			outcome = "run " + run.ID
		}
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return "", fmt.Errorf("there is no stack %q; send a name that `stackrun stacks` lists", t.Stack)
	}
	return outcome, err
}

// Resume looks at every task and repository now, rather than when it is next
// due. It is for a control plane that knows that it has been away.
func (d *Dispatcher) Resume(ctx context.Context) error {
	// An idle task has the address and the settings of the control plane that it knew.
	if err := d.Store.EvictAll(ctx, "stackrun was restarted"); err != nil {
		return err
	}
	for _, repository := range d.Installation.Current().Repositories {
		err := d.Store.UpdateRepository(ctx, repository.Name, func(r *store.Repository) ([]lifecycle.CommitStatus, error) {
			r.Busy = time.Time{}
			r.Request()
			return nil, nil
		})
		if err != nil {
			return err
		}
	}
	stacks, err := d.Store.Stacks(ctx, "")
	for _, stack := range stacks {
		runs, runsErr := d.Store.RunsByID(ctx, stack.Open)
		if runsErr != nil {
			return runsErr
		}
		for _, run := range runs {
			if a := run.Current(); a != nil && a.Task != "" {
				err = errors.Join(err, d.perform(ctx, lifecycle.Action{Kind: lifecycle.ActionDescribe, Run: run, Attempt: *a}))
			}
		}
	}
	return err
}

// Enrol starts the polling of each repository that is not being polled, so that
// one works before, or without, its first webhook.
func (d *Dispatcher) Enrol(ctx context.Context) error {
	for _, repository := range d.Installation.Current().Repositories {
		err := d.Store.UpdateRepository(ctx, repository.Name, func(r *store.Repository) ([]lifecycle.CommitStatus, error) {
			if r.Next.IsZero() && !r.Behind() {
				r.Request()
			}
			return nil, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
