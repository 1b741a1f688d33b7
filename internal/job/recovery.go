package job

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// noteCreating replaces the list of creates that is waiting to be sent.
func (r *runner) noteCreating(creates []lifecycle.Create) {
	select {
	case <-r.creating:
	default:
	}
	r.creating <- creates[:min(len(creates), lifecycle.MaxCreates)]
}

// reportCreating keeps stackrun told of the creates in flight. If a provider dies
// and the runner after it, this is the only trace of them.
func (r *runner) reportCreating(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case creates := <-r.creating:
			_, _ = r.api.progress(ctx, lifecycle.Progress{Creating: &creates})
			pause(ctx, 50*time.Millisecond)
		}
	}
}

// checkCreates stops a writer while a create is unaccounted for. Pulumi would only
// warn, and create the resource a second time.
func (r *runner) checkCreates(ctx context.Context, state pulumi.State) error {
	if !r.job.Operation.Writes() {
		return nil
	}
	unsettled := slices.Clone(r.job.Interrupted)
	for _, create := range slices.Concat(state.PendingCreates(), slices.DeleteFunc(r.job.Suspects, state.Holds)) {
		if !slices.ContainsFunc(unsettled, func(known lifecycle.Create) bool { return known.URN == create.URN }) {
			unsettled = append(unsettled, create)
		}
	}
	if len(unsettled) > lifecycle.MaxCreates {
		return fmt.Errorf("%d creates were interrupted, which is more than stackrun can keep track of; `pulumi stack export` lists them "+
			"under pending_operations. Delete those that exist, then run `pulumi refresh --clear-pending-creates`", len(unsettled))
	}
	if len(unsettled) == len(r.job.Interrupted) && (len(unsettled) == 0 || r.job.Repair.Settle) {
		return ctx.Err()
	}
	// The state lists them in the order in which they happened to begin.
	slices.SortFunc(unsettled, func(a, b lifecycle.Create) int { return strings.Compare(a.URN, b.URN) })
	var urns []string
	for _, create := range unsettled {
		urns = append(urns, create.URN)
	}
	return &standstill{verdict: lifecycle.VerdictBlocked, creates: unsettled, reason: fmt.Sprintf(
		"these were being created when a run died, and may or may not exist: %s; see `stackrun explain %s`", strings.Join(urns, ", "), r.job.Stack)}
}

func (r *runner) saveRestorePoint(ctx context.Context, state pulumi.State) (saved bool, err error) {
	if r.files == nil || state.Exported == nil || r.saved {
		return r.saved, nil
	}
	r.saved = true
	return true, r.files.SaveRestorePoint(ctx, r.api.attempt, state.Exported)
}

// refreshOnly reads some resources back from the cloud, and leaves the drift of
// all others alone.
func (r *runner) refreshOnly(ctx context.Context, urns []string) error {
	if len(urns) == 0 {
		return nil
	}
	_, err := r.workspace.Run(ctx, lifecycle.Refresh, pulumi.Flags{Options: config.Options{Targets: urns}, Message: "stackrun run " + r.job.Run + " settles what was interrupted"})
	return err
}

// settleOthers settles interrupted updates and deletes: the cloud knows how far they came.
func (r *runner) settleOthers(ctx context.Context, state pulumi.State) error {
	changing, found := state.Pending()
	if !found {
		return nil
	}
	r.step(ctx, lifecycle.PhaseApply, "settling what an earlier run left pending")
	if err := r.refreshOnly(ctx, changing); err != nil {
		return err
	}
	// What is left made nothing in a cloud, such as the start of a provider.
	state, err := r.workspace.State(ctx)
	if _, found = state.Pending(); err != nil || !found {
		return err
	}
	return r.workspace.Import(ctx, state.Exported)
}

// settleCreates carries out a person's decisions, and checks that they took.
func (r *runner) settleCreates(ctx context.Context, state pulumi.State) error {
	mended, err := state.With(r.job.Interrupted)
	if err != nil {
		return err
	}
	if err := r.workspace.Import(ctx, mended); err != nil {
		return err
	}
	imported := slices.DeleteFunc(slices.Clone(r.job.Interrupted), func(c lifecycle.Create) bool { return c.Forget })
	urns, _ := state.Pending()
	for _, create := range imported {
		urns = append(urns, create.URN)
	}
	err = r.refreshOnly(ctx, urns)
	if err == nil {
		err = r.checkImported(ctx, imported)
	}
	if err != nil && !pulumi.Died(err) {
		// A wrong ID must not stay, nor the resource that it was to replace be doomed.
		return errors.Join(err, r.workspace.Import(context.WithoutCancel(ctx), state.Exported))
	}
	return err
}

func (r *runner) checkImported(ctx context.Context, imported []lifecycle.Create) error {
	after, err := r.workspace.State(ctx)
	if err != nil {
		return err
	}
	for _, create := range imported {
		// A provider may spell an ID in its own way.
		if !after.Has(create.URN, create.ID) && !after.Holds(create) {
			return fmt.Errorf("the provider finds no new resource with the ID %q for %s; run `stackrun recover` again with the right ID, or with --forget", create.ID, create.URN)
		}
	}
	return nil
}
