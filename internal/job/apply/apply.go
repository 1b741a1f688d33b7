// Package apply makes every write to a stack's state, and keeps account of what the run has
// changed. Nothing is written before there is a restore point and stackrun has the write on
// record, and the state is read again afterwards however the write ends.
package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/plan"
	"github.com/stackrun/stackrun/internal/job/recovery"
	"github.com/stackrun/stackrun/internal/job/stack"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// maxPlans bounds how often an attempt plans an up that keeps leaving its plan.
const maxPlans = 3

// stages holds the hooks before and after each operation.
var stages = map[lifecycle.Operation][2]config.Stage{
	lifecycle.Up: {config.BeforeApply, config.AfterApply}, lifecycle.Destroy: {config.BeforeDestroy, config.AfterDestroy},
}

// Prepare does what has to come before a run that writes is planned.
func (w *Writer) Prepare(ctx context.Context, s *stack.Stack) error {
	job := w.Job
	if job.ExpectedDigest != "" {
		if job.ExpectedDigest != s.State.Digest() {
			return &attempt.EarlyExit{Verdict: lifecycle.VerdictWithdrawn, Reason: "the state was written after the drift was found, which may be someone's hotfix"}
		}
		return nil
	}
	if _, pending := s.State.Pending(); !pending || !job.Managed || job.Operation == lifecycle.Mend {
		return nil
	}
	// Settling changes the state, so nothing may be planned from that before.
	err := w.Write(ctx, s, clearing, func() error { return recovery.SettleOthers(ctx, s.Workspace, s.State) })
	if err != nil {
		return err
	}
	return s.Reload(ctx)
}

const clearing = "clearing up after an earlier run"

// Mend is the whole of a run that only mends the state.
func (w *Writer) Mend(ctx context.Context, s *stack.Stack) error {
	mend := func() error { return recovery.SettleOthers(ctx, s.Workspace, s.State) }
	switch repair := w.Job.Repair; {
	case repair.Restore != "":
		restore, err := recovery.PlanRestore(ctx, s.Workspace, s.State)
		if err != nil {
			return err
		}
		mend = restore
	case repair.Settle:
		mend = func() error { return recovery.SettleCreates(ctx, s.Workspace, s.State) }
	}
	return w.Write(ctx, s, Mending, mend)
}

// Mending is the name of that step.
const Mending = "mending the state"

// Apply takes an up, a destroy or a refresh from its first hook to its last. The planner is
// asked again only if an up leaves a plan that nobody has approved.
func (w *Writer) Apply(ctx context.Context, planner *plan.Planner, planned plan.Plan) error {
	s, hooks := planner.Stack, stages[w.Job.Operation]
	if err := s.Hooks(ctx, hooks[0]); err != nil {
		return err
	}
	report, err := w.operate(ctx, s, planned)
	if pulumi.NeedsDirectPath(err) {
		report, err = w.operate(ctx, s, planned)
	}
	// Some sound programs declare a resource only once a value is known. The rules can just
	// as well judge another plan for what is left.
	for plans := 1; err != nil && planned.Binding == plan.ToSteps && pulumi.ViolatedPlan(err) && plans < maxPlans && ctx.Err() == nil; plans++ {
		w.Log.Say("The program did something that its plan did not have, so the rest is planned and judged again.")
		if err := s.Reload(ctx); err != nil {
			return err
		}
		planned, err = planner.Make(ctx)
		if err != nil {
			w.Warn("its first plan was applied in part. %s", w.describeDone())
			return err
		}
		report, err = w.operate(ctx, s, planned)
	}
	if err != nil {
		return w.explainStop(ctx, report, planned, err)
	}
	if err := s.Hooks(ctx, hooks[1]); err != nil || w.Job.Purpose != lifecycle.Removal {
		return err
	}
	w.Step(ctx, lifecycle.PhaseApply, "removing the empty stack")
	return s.Pulumi.Remove(ctx)
}

// operate carries out the run's operation for real, and adds what it has changed to the findings.
func (w *Writer) operate(ctx context.Context, s *stack.Stack, planned plan.Plan) (report pulumi.Report, err error) {
	before, ran := s.State, false
	err = w.Write(ctx, s, "pulumi "+string(w.Job.Operation), func() (err error) {
		if err := recovery.SettleOthers(ctx, s.Workspace, before); err != nil {
			return err
		}
		if w.Job.Operation == lifecycle.Up {
			if err := s.Pulumi.Tag(ctx, s.Setup.Tags); err != nil {
				return fmt.Errorf("setting the stack's tags: %w", err)
			}
		}
		ran = true
		report, err = runGuarded(ctx, s, planned)
		return err
	})
	if ran {
		if w.Kind().Deploys {
			report = report.WithOptions(before, s.State)
		}
		w.Found.AddApplied(report.Report)
	}
	return report, err
}

// runGuarded interrupts an up at an undecryptable reference that no plan has shown, as one
// deep in a package can be. The state then has it, so the next up is planned.
func runGuarded(ctx context.Context, s *stack.Stack, planned plan.Plan) (pulumi.Report, error) {
	ctx, interrupt := context.WithCancelCause(ctx)
	defer interrupt(nil)
	flags := planned.Flags
	// A plan that binds values is itself violated by a secret that has turned into {}.
	if s.Kind().RunsProgram && planned.Binding != plan.ToValues {
		flags.Undecryptable = func(name string) {
			if !slices.Contains(planned.Harmless, name) {
				interrupt(plan.Undecryptable(name, "the up was stopped as it read them. If the program uses none of them, "+s.Job.Again))
			}
		}
	}
	report, err := s.Run(ctx, flags)
	if cause, interrupted := errors.AsType[*attempt.EarlyExit](context.Cause(ctx)); interrupted && !pulumi.Died(err) {
		return report, cause
	}
	return report, err
}

// explainStop says what had been changed when a policy or the plan stopped an operation.
func (w *Writer) explainStop(ctx context.Context, report pulumi.Report, planned plan.Plan, failure error) error {
	if pulumi.Died(failure) || ctx.Err() != nil {
		return failure
	}
	if finding, found := report.Diff.Mandatory(); found {
		return attempt.Stopped("a policy stopped the run, over a value that the plan could not know: %s\n%s.", finding.Line(), w.describeDone())
	}
	if planned.Binding != plan.Unbound && pulumi.ViolatedPlan(failure) {
		return attempt.Stopped("plan violation: the program did something that its plan did not have. %s.\n%s\n"+
			"If the program differs harmlessly each time it runs, set `plan: compare`. Then %s.", w.describeDone(), lifecycle.Clip(failure.Error(), 2500), w.Job.Again)
	}
	return failure
}

func (w *Writer) describeDone() string {
	done := w.Found.Applied
	if done == nil || len(done.Diff.Resources) == 0 {
		return "Nothing had been changed"
	}
	var names []string
	for _, resource := range done.Diff.Resources {
		if !resource.IsRoot() && len(names) < 10 {
			names = append(names, resource.Name())
		}
	}
	if len(names) == 0 {
		return "No resource had been changed"
	}
	return fmt.Sprintf("Already done: %s (%s)", done.Counts, lifecycle.Clip(strings.Join(names, ", "), 500))
}
