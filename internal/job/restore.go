package job

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// restorePoint returns the state that the run is to put back.
func (r *runner) restorePoint(ctx context.Context) (pulumi.State, error) {
	if r.files == nil {
		return pulumi.State{}, stopped("the stack's backend keeps no restore points")
	}
	exported, err := r.files.RestorePoint(ctx, r.job.Repair.Restore)
	if err != nil {
		return pulumi.State{}, err
	}
	return pulumi.ParseState(exported)
}

// planRestore reports what putting one state in another's place does, and returns how
// many resources that orphans.
func (r *runner) planRestore(state, older pulumi.State) (orphans int) {
	r.report = &pulumi.Report{Diff: state.Restoring(older)}
	for i, resource := range r.report.Diff.Resources {
		r.report.Diff.Resources[i].URN = r.redactor.String(resource.URN)
		resource.Properties[0].Old = r.redactor.JSON(resource.Properties[0].Old)
		if resource.Op == change.Orphan {
			orphans++
		}
	}
	return orphans
}

// prepareRestore lists what restoring would orphan, and goes on only once a person
// has approved that very list.
func (r *runner) prepareRestore(ctx context.Context, state pulumi.State) (func() error, error) {
	older, err := r.restorePoint(ctx)
	if err != nil {
		return nil, err
	}
	orphans := r.planRestore(state, older)
	if digest := state.Digest(); digest != r.job.Approved {
		return nil, needsApproval(fmt.Sprintf("restoring the state would orphan %d resource(s)", orphans), digest)
	}
	return func() error { return r.workspace.Import(ctx, older.Exported) }, nil
}

// replaceDamaged restores a state that Pulumi cannot open. Unless a person has named the
// run to go back to, it takes the newest whole copy: a restore point is from before a
// run, and would orphan all that the run made.
func (r *runner) replaceDamaged(ctx context.Context, stop context.CancelCauseFunc, damage *pulumi.Damage) error {
	whole, err := r.restorePoint(ctx)
	if r.job.Repair.Latest {
		var copiesErr error
		if whole, copiesErr = r.workspace.Newest(ctx, whole); copiesErr != nil || whole.Exported != nil {
			err = copiesErr
		}
	}
	if err != nil {
		return err
	}
	r.planRestore(pulumi.State{}, whole)
	if digest := damage.Digest + whole.Digest(); digest != r.job.Approved {
		return needsApproval(fmt.Sprintf("the state is %s, and its copy from %s has %d resource(s); any that were made since would be orphaned",
			describeDamage(damage), whole.Written().UTC().Format("2006-01-02 15:04:05 UTC"), whole.Resources()), digest)
	}
	return r.write(ctx, stop, pulumi.State{}, "mending the state", func() error {
		kept, err := r.workspace.Overwrite(ctx, r.api.attempt, r.job.Project, whole)
		if len(kept) > 0 {
			r.log.say("The damaged state is kept as %s.", strings.Join(kept, " and "))
		}
		return err
	})
}

func describeDamage(damage *pulumi.Damage) string {
	if damage.Missing {
		return "missing"
	}
	return "damaged"
}

// explainDamage gives the failure to open a state its remedy, if the file is the cause.
func (r *runner) explainDamage(ctx context.Context, failure error) error {
	if _, early := errors.AsType[*standstill](failure); early || failure == nil {
		return failure
	}
	damage, _ := r.workspace.Damage(ctx)
	if damage == nil || damage.Missing {
		return failure
	}
	return stopped("the state of %s is damaged, and nothing was changed; `stackrun restore %[1]s` puts its newest whole copy back\n%s",
		r.job.Stack, lifecycle.Clip(failure.Error(), 1000))
}
