package recovery

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// showRestore reports what putting one state in another's place does, and returns how
// many resources that orphans.
func showRestore(w *workspace.Workspace, state, older pulumi.State) (orphans int) {
	diff := state.Restoring(older)
	w.Found.Planned = &change.Report{Diff: diff}
	for i, resource := range diff.Resources {
		diff.Resources[i].URN = w.Redactor.String(resource.URN)
		resource.Properties[0].Old = w.Redactor.JSON(resource.Properties[0].Old)
		if resource.Op == change.Orphan {
			orphans++
		}
	}
	return orphans
}

// PlanRestore lists what restoring would orphan, and returns the write only once a
// person has approved that very list.
func PlanRestore(ctx context.Context, w *workspace.Workspace, state pulumi.State) (func() error, error) {
	older, err := RestorePoint(ctx, w, w.Job.Repair.Restore, w.Job.Repair.ServiceVersion)
	if err != nil {
		return nil, err
	}
	orphans := showRestore(w, state, older)
	if digest := state.Digest(); digest != w.Job.Approved {
		return nil, attempt.NeedsApproval("restoring the state would orphan "+lifecycle.Count(orphans, "resource"), digest)
	}
	return func() error { return w.Pulumi.Import(ctx, older.Exported) }, nil
}

// PlanReplacement is [PlanRestore] for a state that Pulumi cannot open. Unless a person has
// named the run to go back to, it takes the newest whole copy: a restore point is from
// before a run, and would orphan all that the run made.
func PlanReplacement(ctx context.Context, w *workspace.Workspace, damage *pulumi.Damage) (func() error, error) {
	whole, err := RestorePoint(ctx, w, w.Job.Repair.Restore, w.Job.Repair.ServiceVersion)
	if w.Job.Repair.Latest {
		var copiesErr error
		whole, copiesErr = w.Pulumi.Newest(ctx, whole)
		if copiesErr != nil || whole.Exported != nil {
			err = copiesErr
		}
	}
	if err != nil {
		return nil, err
	}
	showRestore(w, pulumi.State{}, whole)
	if digest := damage.Digest + whole.Digest(); digest != w.Job.Approved {
		return nil, attempt.NeedsApproval(fmt.Sprintf("the state is %s, and its copy from %s has %s; any that were made since would be orphaned",
			describeDamage(damage), whole.Written().UTC().Format("2006-01-02 15:04:05 UTC"), lifecycle.Count(whole.Resources(), "resource")), digest)
	}
	return func() error {
		kept, err := w.Pulumi.Overwrite(ctx, w.API.Attempt, w.Job.Project, whole)
		if len(kept) > 0 {
			w.Log.Say("The damaged state is kept as %s.", strings.Join(kept, " and "))
		}
		return err
	}, nil
}

func describeDamage(damage *pulumi.Damage) string {
	if damage.Missing {
		return "missing"
	}
	return "damaged"
}

// ExplainDamage gives the failure to open a state its remedy, if the file is the cause.
func ExplainDamage(ctx context.Context, w *workspace.Workspace, failure error) error {
	if _, early := errors.AsType[*attempt.EarlyExit](failure); early || failure == nil {
		return failure
	}
	damage, _ := w.Pulumi.Damage(ctx)
	if damage == nil || damage.Missing {
		return failure
	}
	return attempt.Stopped("the state of %s is damaged, and nothing was changed; `stackrun restore %[1]s` puts its newest whole copy back\n%s",
		w.Job.Stack, lifecycle.Clip(failure.Error(), 1000))
}
