package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// CheckCreates stops a writer while a create is unaccounted for. Pulumi would only
// warn, and create the resource a second time.
func CheckCreates(ctx context.Context, w *workspace.Workspace, state pulumi.State) error {
	if !w.Job.Operation.Writes() {
		return nil
	}
	unsettled := slices.Clone(w.Job.Interrupted)
	for _, create := range slices.Concat(state.PendingCreates(), slices.DeleteFunc(slices.Clone(w.Job.Suspects), state.Holds)) {
		if !slices.ContainsFunc(unsettled, func(known lifecycle.Create) bool { return known.URN == create.URN }) {
			unsettled = append(unsettled, create)
		}
	}
	if len(unsettled) > lifecycle.MaxCreates {
		return fmt.Errorf("%d creates were interrupted, which is more than stackrun can keep track of; `pulumi stack export` lists them "+
			"under pending_operations. Delete those that exist, then run `pulumi refresh --clear-pending-creates`", len(unsettled))
	}
	if len(unsettled) == len(w.Job.Interrupted) && len(unsettled) > 0 && w.Job.Repair.Settle {
		return ctx.Err()
	}
	if err := checkJournals(w, state, unsettled); err != nil || len(unsettled) == 0 {
		return cmp.Or(err, ctx.Err())
	}
	// The state lists them in the order in which they happened to begin.
	slices.SortFunc(unsettled, func(a, b lifecycle.Create) int { return strings.Compare(a.URN, b.URN) })
	var urns []string
	for _, create := range unsettled {
		urns = append(urns, create.URN)
	}
	return &attempt.EarlyExit{Verdict: lifecycle.VerdictBlocked, Creates: unsettled, Reason: fmt.Sprintf(
		"these were being created when a run died, and may or may not exist: %s; see `stackrun explain %s`", strings.Join(urns, ", "), w.Job.Stack)}
}

// checkJournals stops a writer while a journal that could not be folded knows a resource that
// the state lacks. Those go to a person together with the other unsettled creates.
func checkJournals(w *workspace.Workspace, state pulumi.State, others []lifecycle.Create) error {
	creates, more := state.OnlyInJournals(lifecycle.MaxCreates - len(others))
	if len(creates) == 0 {
		return nil
	}
	reason := fmt.Sprintf("someone wrote the state after a run died and before its journal was folded, so nothing was overwritten; "+
		"only the journal knows of %s; see `stackrun explain %s`", lifecycle.Count(len(creates)+more, "resource"), w.Job.Stack)
	for i, create := range creates {
		if w.Redactor.String(create.Journaled) != create.Journaled {
			creates[i].Journaled = ""
		}
		others = slices.DeleteFunc(others, func(other lifecycle.Create) bool { return other.URN == create.URN })
	}
	return &attempt.EarlyExit{Verdict: lifecycle.VerdictBlocked, Creates: append(creates, others...), Reason: reason}
}

// refreshOnly reads some resources back from the cloud, and leaves the drift of
// all others alone.
func refreshOnly(ctx context.Context, w *workspace.Workspace, urns []string) error {
	if len(urns) == 0 {
		return nil
	}
	flags := pulumi.Flags{Parallel: w.Job.Settings.Parallel, Options: config.Options{Targets: urns}, Message: pulumi.Message(w.Job.Run, "settles what was interrupted")}
	_, err := w.Pulumi.Run(ctx, lifecycle.Refresh, flags)
	if pulumi.NeedsDirectPath(err) {
		_, err = w.Pulumi.Run(ctx, lifecycle.Refresh, flags)
	}
	return err
}

// SettleOthers settles interrupted updates and deletes: the cloud knows how far they came.
func SettleOthers(ctx context.Context, w *workspace.Workspace, state pulumi.State) error {
	changing, found := state.Pending()
	if !found {
		return nil
	}
	w.Step(ctx, lifecycle.PhaseApply, "settling what an earlier run left pending")
	if err := refreshOnly(ctx, w, changing); err != nil {
		return err
	}
	if err := w.Pulumi.Settled(ctx, state, nil); err != nil {
		return err
	}
	// What is left made nothing in a cloud, such as the start of a provider.
	state, err := w.Pulumi.State(ctx)
	if _, left := state.Pending(); err != nil || !left {
		return err
	}
	return w.Pulumi.Import(ctx, state.Exported)
}

// SettleCreates carries out a person's decisions, and checks that they took.
func SettleCreates(ctx context.Context, w *workspace.Workspace, state pulumi.State) error {
	mended, err := state.With(w.Job.Interrupted)
	if err != nil {
		return err
	}
	if err := w.Pulumi.Import(ctx, mended); err != nil {
		return err
	}
	imported := slices.DeleteFunc(slices.Clone(w.Job.Interrupted), func(c lifecycle.Create) bool { return c.Forget })
	urns, _ := state.Pending()
	for _, create := range imported {
		urns = append(urns, create.URN)
	}
	err = refreshOnly(ctx, w, urns)
	if err == nil {
		err = checkImported(ctx, w, imported)
	}
	if err != nil && !pulumi.Died(err) {
		// A wrong ID must not stay, nor the resource that it was to replace be doomed.
		return errors.Join(err, w.Pulumi.Import(context.WithoutCancel(ctx), state.Exported))
	}
	if err == nil {
		state, err = w.Pulumi.State(ctx)
	}
	if err == nil {
		err = w.Pulumi.Settled(ctx, state, w.Job.Interrupted)
	}
	if err != nil {
		return err
	}
	// A journal may know more resources than a person is shown at once.
	return checkJournals(w, state, nil)
}

func checkImported(ctx context.Context, w *workspace.Workspace, imported []lifecycle.Create) error {
	after, err := w.Pulumi.State(ctx)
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
