package job

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// maxPlans bounds how often an attempt plans an up that keeps leaving its plan.
const maxPlans = 3

// stages holds the hooks before and after each operation.
var stages = map[lifecycle.Operation][2]config.Stage{
	lifecycle.Up: {config.BeforeApply, config.AfterApply}, lifecycle.Destroy: {config.BeforeDestroy, config.AfterDestroy},
}

// change takes a writing run from its plan to its last hook.
func (r *runner) change(ctx context.Context, stop context.CancelCauseFunc, state pulumi.State) error {
	job := r.job
	operation, err := r.prepare(ctx, state)
	if err != nil {
		return err
	}
	// What the run is about to make is not someone else's work.
	r.applying, r.job.Managed = true, job.Managed || state.Resources() == 0
	step := "pulumi " + string(job.Operation)
	if job.Operation == lifecycle.Mend {
		step = "mending the state"
	}
	if err := r.hooks(ctx, stages[job.Operation][0]); err != nil {
		return err
	}
	err = r.write(ctx, stop, state, step, operation)
	// Some sound programs declare a resource only once a value is known. Nobody has approved
	// this plan, so the rules can just as well judge another for what is left.
	for plans := 1; err != nil && r.binding == toSteps && pulumi.ViolatedPlan(err) && plans < maxPlans && ctx.Err() == nil; plans++ {
		r.log.say("The program did something that its plan did not have, so the rest is planned and judged again.")
		r.job.ExpectedDigest, r.applying = "", false
		if state, err = r.workspace.State(ctx); err != nil {
			return err
		}
		if err := r.guard(ctx, state); err != nil {
			r.warn("its first plan was applied in part. %s", describeDone(r.applied.total))
			return err
		}
		r.applying = true
		err = r.write(ctx, stop, state, step, func() error { return r.apply(ctx) })
	}
	if err != nil {
		return r.explainStop(ctx, err)
	}
	if err := r.hooks(ctx, stages[job.Operation][1]); err != nil || job.Purpose != lifecycle.Removal {
		return err
	}
	r.step(ctx, lifecycle.PhaseApply, "removing the empty stack")
	return r.workspace.Remove(ctx)
}

// prepare returns what a writing run has to do, if nothing stands in its way.
func (r *runner) prepare(ctx context.Context, state pulumi.State) (func() error, error) {
	switch job := r.job; {
	case job.Repair.Restore != "":
		return r.prepareRestore(ctx, state)
	case job.Repair.Settle:
		return func() error { return r.settleCreates(ctx, state) }, nil
	}
	return func() error {
		if err := r.settleOthers(ctx, state); err != nil || r.job.Operation == lifecycle.Mend {
			return err
		}
		return r.apply(ctx)
	}, r.guard(ctx, state)
}

// apply carries out the run's operation for real.
func (r *runner) apply(ctx context.Context) error {
	flags := r.flags()
	if r.binding != unbound {
		flags.Plan = r.planFile()
	}
	if r.job.Operation == lifecycle.Up {
		if err := r.workspace.Tag(ctx, r.setup().Tags); err != nil {
			return fmt.Errorf("setting the stack's tags: %w", err)
		}
	}
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	if r.binding != toValues {
		// A plan that binds values is itself violated by a secret that has turned into {}.
		flags.Undecryptable = r.interruptOnSecret(interrupt)
	}
	err := r.operate(ctx, flags)
	r.applied.fresh = true
	if cause, unforeseen := errors.AsType[*standstill](context.Cause(ctx)); unforeseen && !pulumi.Died(err) {
		return cause
	}
	return err
}

// explainStop says what had been changed when a policy or the plan stopped an operation.
func (r *runner) explainStop(ctx context.Context, failure error) error {
	if r.report == nil || pulumi.Died(failure) || ctx.Err() != nil {
		return failure
	}
	done := describeDone(r.applied.total)
	if finding, found := mandatory(r.report.Diff.Findings); found {
		return stopped("a policy stopped the run, over a value that the plan could not know: %s\n%s.", finding.Line(), done)
	}
	if r.binding != unbound && pulumi.ViolatedPlan(failure) {
		return stopped("plan violation: the program did something that its plan did not have. %s.\n%s\n"+
			"If the program differs harmlessly each time it runs, set `plan: compare`. Then %s.", done, lifecycle.Clip(failure.Error(), 2500), r.job.Again)
	}
	return failure
}

func describeDone(done change.Report) string {
	var names []string
	for _, resource := range done.Diff.Resources[:min(len(done.Diff.Resources), 10)] {
		names = append(names, resource.Name())
	}
	if len(names) == 0 {
		return "Nothing had been changed"
	}
	return fmt.Sprintf("Already done: %s (%s)", done.Counts, lifecycle.Clip(strings.Join(names, ", "), 500))
}
