// Package stack opens or creates a workspace's stack, sets its config and runs its operations.
// It decides which secrets a run may see: unmerged code gets a copy of the state with
// stand-ins, and what the state holds in the clear is masked. It judges no plan.
package stack

import (
	"context"
	"strings"

	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/standin"
)

// Stack is a workspace whose stack has been opened.
type Stack struct {
	*workspace.Workspace
	// State is as it was last read. Its secrets are the real ones, still encrypted.
	State pulumi.State

	masks masks
	// keys holds those of the passphrase, by their salts.
	keys map[string]func() (*standin.Key, error)
	// configured is true once the config file has the settings' values too.
	configured bool
	// scratch is nil when Pulumi works on the stack's own backend.
	scratch  *scratch
	standIns standIns
}

func newStack(w *workspace.Workspace) *Stack {
	return &Stack{Workspace: w, keys: map[string]func() (*standin.Key, error){}}
}

// Select opens the stack, or creates it if that can surprise nobody. A preview of unmerged
// code has been moved to a copy with stand-ins by the time it returns, so none of that code
// may run before it.
func Select(ctx context.Context, w *workspace.Workspace) (*Stack, error) {
	s := newStack(w)
	w.Step(ctx, lifecycle.PhaseOpen, "opening stack %s with Pulumi %s", w.Job.PulumiStack, w.Pulumi.Version())
	exists, err := s.read(ctx)
	switch {
	case err != nil:
	case !exists:
		err = s.create(ctx)
	case w.Job.StandIns != nil && !s.onService():
		// Pulumi's service is reached with a token that opens every secret anyway.
		err = s.previewCopy(ctx)
	}
	if err != nil {
		return nil, s.Explain(err)
	}
	s.recallMasks(ctx)
	return s, nil
}

// Unreadable returns a stack whose state Pulumi cannot open, which only a restore can write.
func Unreadable(ctx context.Context, w *workspace.Workspace) *Stack {
	s := newStack(w)
	s.recallMasks(ctx)
	return s
}

func (s *Stack) read(ctx context.Context) (exists bool, err error) {
	job := s.Job
	if job.Scratch {
		s.Warn("its profile may not read the state of %s, so it is previewed as if it had none", job.Stack)
		return false, nil
	}
	if !job.Operation.Writes() && s.Files != nil && s.Files.Untouched() {
		return false, nil
	}
	s.State, exists, err = s.Pulumi.Select(ctx)
	if err != nil || !exists {
		return false, err
	}
	s.Found.Before = s.State.Digest()
	// In the flat layout, a stack's name alone says where its state is.
	if project := s.State.Project(); project != "" && project != job.Project {
		return false, attempt.Stopped("the state of stack %s holds the resources of project %s, not %s; give each its own backend or stack name",
			job.PulumiStack, project, job.Project)
	}
	return true, nil
}

// Reload reads the state again, after a write.
func (s *Stack) Reload(ctx context.Context) error {
	state, err := s.Pulumi.State(ctx)
	if err == nil {
		s.State = state
	}
	return err
}

// Refreshes reports whether the cloud is read before a plan is made. That would bring the
// real secrets back into a copy with stand-ins.
func (s *Stack) Refreshes() bool {
	return (s.Job.Settings.Refresh && !s.standIns.compares) || s.Job.Purpose == lifecycle.Revert
}

// Flags returns those of each of the run's operations.
func (s *Stack) Flags() pulumi.Flags {
	options := s.Job.Options
	options.RunProgram = options.RunProgram && !s.Source.WithoutCode
	return pulumi.Flags{
		Parallel: s.Job.Settings.Parallel, Refresh: s.Refreshes(), Options: options, HideOld: s.hidesOld(),
		Message: pulumi.Message(s.Job.Run, "at "+s.Source.Commit),
	}
}

// Run carries out the run's operation, or previews it, and notes any drift and any create
// that it leaves unsettled.
func (s *Stack) Run(ctx context.Context, flags pulumi.Flags) (pulumi.Report, error) {
	report, err := s.Pulumi.Run(ctx, s.Job.Operation, flags)
	// A scratch backend gets each referenced stack when Pulumi first misses it.
	for err != nil && s.copyReference(ctx, err) {
		report, err = s.Pulumi.Run(ctx, s.Job.Operation, flags)
	}
	if s.Job.Operation == lifecycle.Drift {
		report.Diff = report.Diff.Ignoring(s.Job.DriftIgnore)
		report.Counts = report.Counts.Only(report.Diff)
	}
	if s.Job.Operation == lifecycle.Drift || s.Job.Operation == lifecycle.Refresh {
		s.Found.Drift = report.Diff.Ignoring(s.Job.DriftIgnore).Drifts()
	}
	if err == nil && report.Unreached != "" {
		s.Warn("with deleteUnreachable or skipUpdateUnreachable, this run drops resources from the state or passes over them, as %s", report.Unreached)
	}
	// A pull request's readers need not be told where to look.
	if len(report.Exposed) > 0 && s.Job.Merge == nil {
		s.Warn("`kubectl apply` has left a copy of a Secret's values in its last-applied-configuration annotation. Any run that reads that back and writes "+
			"stores it in the state in the clear, where pull requests can read it. Remove the annotation, and then change the values, of: %s", strings.Join(report.Exposed, ", "))
	}
	s.Found.Unsettled = report.Unsettled
	s.standIns.planned = s.standIns.planned || err == nil
	return report, err
}
