package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/job/apply"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/causes"
	"github.com/stackrun/stackrun/internal/job/install"
	"github.com/stackrun/stackrun/internal/job/plan"
	"github.com/stackrun/stackrun/internal/job/reads"
	"github.com/stackrun/stackrun/internal/job/recovery"
	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/job/stack"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/proc"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// runner takes one attempt through its stages.
type runner struct {
	*attempt.Attempt
	trail  *recovery.Trail
	writer *apply.Writer
	left   leftovers
	// applying is true once a plan has been let through, after which it is too late to start over.
	applying bool
}

// runInTime does the attempt's work within its timeout, and says how it went. warm is true
// if the work folder is as the stack's last run has left it.
func (r *runner) runInTime(ctx context.Context, warm bool) lifecycle.Result {
	ctx, release := context.WithTimeoutCause(ctx, r.Job.Settings.Timeout, attempt.ErrTimedOut)
	defer release()
	defer context.AfterFunc(ctx, func() {
		r.Log.Say("Stopping: %v. What is in flight will finish first.", context.Cause(ctx))
		if errors.Is(context.Cause(ctx), attempt.ErrInterrupted) {
			// So that the crash can be explained, if the time that ECS allows is not enough.
			_, _ = r.API.TryProgress(context.WithoutCancel(ctx), lifecycle.Progress{Step: "told to stop, with 120 s to finish what is in flight", Terminated: true})
		}
	})()
	return conclude(ctx, r.Attempt, r.work(ctx, warm))
}

// work goes through the stages, and once more on a full checkout if a sparse one would not do.
func (r *runner) work(ctx context.Context, warm bool) error {
	if err := r.admit(); err != nil {
		return err
	}
	err := r.pass(ctx, source.Options{Warm: warm})
	why := r.needsAll(err)
	if why == "" || ctx.Err() != nil {
		return err
	}
	r.Step(ctx, lifecycle.PhaseCheckout, "starting again on a full checkout, as %s in the sparse one", why)
	// Installs and hooks may have seen too little as well, so nothing of theirs is kept.
	r.Found.Planned = nil
	if err := proc.KillAll(ctx, protocol.Mark(os.Getenv(protocol.EnvAttempt))); err != nil {
		return err
	}
	return r.pass(ctx, source.Options{Full: true})
}

// admit makes the task fit for unmerged code, if that is what it is to run.
func (r *runner) admit() error {
	job := r.Job
	if name := job.Settings.Env["PULUMI_ACCESS_TOKEN"].Secret; slices.Contains(job.Withheld, name) && !job.Scratch {
		return attempt.Stopped("its state cannot be opened without the secret %s, which pull requests do not get; "+
			"the operator can list that under previewSecrets of profile %s", name, job.Settings.Profile)
	}
	// In local mode the launcher finds a task by its environment, so that stays readable.
	if job.Merge == nil || attempt.SharesMachine() {
		return nil
	}
	return conceal()
}

// needsAll says why an attempt that has ended with an error has to start again on a full
// checkout, or returns "".
func (r *runner) needsAll(err error) string {
	switch doubt, doubted := errors.AsType[*plan.Doubt](err); {
	case doubted:
		return doubt.Error()
	case err != nil && r.left.code != nil && r.left.code.Sparse && !r.applying && reads.LacksFile(pulumi.Unmasked(err)):
		return "a file is missing"
	default:
		return ""
	}
}

// pass takes the attempt from its work folder to the end of its operation.
func (r *runner) pass(ctx context.Context, o source.Options) (err error) {
	if err := r.prepareFolder(&o); err != nil {
		return err
	}
	cache := install.OpenCache(ctx, r.Attempt)
	r.left = leftovers{cache: cache}
	defer func() { cache.Close(gotThrough(err)) }()
	// A warm task has something newer than a guess.
	if !o.Warm && !r.Job.WithoutCode && r.Job.Operation != lifecycle.Inventory {
		cache.Guess()
	}

	code, err := source.Fetch(ctx, r.Attempt, o)
	if err != nil {
		return err
	}
	r.left.code, r.Found.Commit = code, code.Info
	recorder := reads.Start(ctx, code)
	defer func() { r.Found.Opened = recorder.Finish(err) }()

	w, err := workspace.Open(ctx, code, r.witness())
	if err != nil {
		return err
	}
	defer w.Files.Close()
	if err := r.trail.ClearLocks(ctx, w); err != nil {
		return err
	}
	if replaced, err := r.replaceDamaged(ctx, w); replaced || err != nil {
		return err
	}

	s, err := stack.Select(ctx, w)
	if err != nil {
		return recovery.ExplainDamage(ctx, w, err)
	}
	before := s.State
	if err := r.operate(ctx, s, cache, recorder); err != nil {
		return s.Explain(err)
	}
	causes.Trace(ctx, s, before)
	return nil
}

// operate is the part of a pass that has an open stack, and the first to run any of its code.
func (r *runner) operate(ctx context.Context, s *stack.Stack, cache *install.Cache, recorder *reads.Recorder) error {
	if err := recovery.CheckCreates(ctx, s.Workspace, s.State); err != nil {
		return err
	}
	r.writer.Recall(ctx, s)
	// The packs come first, as the credential that fetches them may not outlast a slow install.
	fetched, err := s.Source.FetchPacks(ctx)
	if err != nil {
		return err
	}
	if err := s.Configure(ctx); err != nil {
		return err
	}
	if err := r.takeInventory(ctx, s); err != nil || r.Job.Operation == lifecycle.Inventory {
		return err
	}
	s.ExplainRegions()
	if err := install.Run(ctx, s.Workspace, cache); err != nil {
		return err
	}
	packs, err := install.Packs(ctx, s.Workspace, fetched)
	if err != nil {
		return err
	}

	planner := plan.New(s, packs, recorder)
	switch {
	case !r.Kind().Writes:
		return planner.Preview(ctx)
	case r.Job.Operation == lifecycle.Mend:
		r.applying = true
		return r.writer.Mend(ctx, s)
	}
	if err := r.writer.Prepare(ctx, s); err != nil {
		return err
	}
	planned, err := planner.Make(ctx)
	if err != nil {
		return err
	}
	r.applying = true
	return r.writer.Apply(ctx, planner, planned)
}

// takeInventory is the whole of an inventory run. Other runs that write nothing take one in passing, if it is owed.
func (r *runner) takeInventory(ctx context.Context, s *stack.Stack) error {
	asked := r.Job.Operation == lifecycle.Inventory
	if r.Kind().Writes || (!asked && !s.OwesInventory()) {
		return nil
	}
	taken, err := s.TakeInventory(ctx, false)
	switch {
	case !asked && taken.Partial:
		// A run of the deployed revision may do better.
		r.Found.StoredInventory, r.Found.StoredDetails = nil, nil
		return nil
	case !asked:
		return nil
	case err != nil:
		return fmt.Errorf("reading the stack's secrets, to keep them out of its inventory: %w", err)
	case r.Found.StoredInventory == nil:
		return attempt.Stopped("its inventory is larger than %d MiB; split the stack", inventory.MaxSize>>20)
	case taken.Partial:
		r.Warn("its tags and inputs are left out until its next deploy, as they may hold a secret that has changed since or that a hook exports")
	}
	r.Log.Say("The inventory lists %s.", lifecycle.Count(len(taken.Resources), "resource"))
	return nil
}

// prepareFolder empties the work folder, unless it has a checkout to update.
func (r *runner) prepareFolder(o *source.Options) error {
	o.Warm = o.Warm && source.Exists(source.At(r.Attempt).Root, ".git")
	if !o.Warm {
		if err := cache.Remove(r.Dir); err != nil {
			return fmt.Errorf("clearing the work folder: %w", err)
		}
	}
	if err := os.MkdirAll(r.Dir, 0o700); err != nil {
		return fmt.Errorf("making the work folder: %w", err)
	}
	return nil
}

func (r *runner) witness() pulumi.Witness {
	if !r.Kind().Writes {
		return nil
	}
	return r.trail
}

// replaceDamaged is the whole of a restore, if Pulumi cannot open the state.
func (r *runner) replaceDamaged(ctx context.Context, w *workspace.Workspace) (damaged bool, err error) {
	if r.Job.Repair.Restore == "" {
		return false, nil
	}
	damage, err := w.Pulumi.Damage(ctx)
	if err != nil {
		return false, fmt.Errorf("reading the state: %w", err)
	}
	if damage == nil {
		return false, nil
	}
	s := stack.Unreadable(ctx, w)
	replace, err := recovery.PlanReplacement(ctx, w, damage)
	if err != nil {
		return true, err
	}
	return true, r.writer.Write(ctx, s, apply.Mending, replace)
}

// gotThrough reports whether Pulumi has run the program to its end.
func gotThrough(err error) bool {
	exit, early := errors.AsType[*attempt.EarlyExit](err)
	return err == nil || (early && exit.Verdict == lifecycle.VerdictPlanned)
}
