package plan

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// preview is what one of Pulumi's previews has found.
type preview struct {
	pulumi.Report
	// saved is true if it has left its plan in the planner's file.
	saved    bool
	harmless []string
}

// Preview is the whole of a run that writes nothing.
func (p *Planner) Preview(ctx context.Context) error {
	if p.Kind().RunsProgram {
		p.Step(ctx, lifecycle.PhasePlan, "pulumi preview")
		_, err := p.preview(ctx)
		return err
	}
	p.Step(ctx, lifecycle.PhasePlan, "pulumi refresh --preview-only")
	report, err := p.Run(ctx, p.flags())
	p.Found.Planned = &report.Report
	return err
}

// preview finds out what the run would do, and holds that to the rules that no approval can lift.
func (p *Planner) preview(ctx context.Context) (*preview, error) {
	if err := p.beforePlan(ctx); err != nil {
		return nil, err
	}
	found, err := p.runPulumi(ctx)
	if p.HasStandIns() {
		found, err = p.withoutFalseChanges(ctx, found, err)
	}
	if err == nil {
		if doubt := p.doubtSparse(found.Diff); doubt != nil {
			return nil, doubt
		}
	}
	p.Found.Planned = &found.Report.Report
	return found, p.judge(ctx, found, err)
}

func (p *Planner) hasHooks() bool {
	return len(p.Setup.Hooks[config.BeforePlan])+len(p.Setup.Hooks[config.AfterPlan]) > 0
}

// beforePlan runs the hooks of that stage.
func (p *Planner) beforePlan(ctx context.Context) error {
	if err := p.Hooks(ctx, config.BeforePlan); err != nil {
		return err
	}
	if len(p.Setup.Hooks[config.BeforePlan]) > 0 {
		// Or the time, and any failure, would count as the hook's.
		p.Step(ctx, lifecycle.PhasePlan, "planning")
	}
	return nil
}

// runPulumi returns what was found even if the preview fails.
func (p *Planner) runPulumi(ctx context.Context) (*preview, error) {
	flags := p.flags()
	flags.Preview, flags.From = true, p.State
	// Only the saved plan shows a changed secret output, most options, and what uses a reference.
	if p.Kind().RunsProgram {
		flags.Plan = p.file()
	}
	report, err := p.Run(ctx, flags)
	if err != nil && pulumi.CannotSavePlan(err) {
		p.Log.Say("Pulumi cannot save a plan that migrates the state, so this one is compared and binds nothing.")
		flags.Plan = ""
		report, err = p.Run(ctx, flags)
	}
	return &preview{Report: report, saved: err == nil && flags.Plan != ""}, err
}

// judge holds a preview, which ended with failure, to the policies and to the afterPlan
// hooks. Policies and references are what fail some previews, so they are looked at first.
func (p *Planner) judge(ctx context.Context, found *preview, failure error) (err error) {
	if ctx.Err() != nil {
		return cmp.Or(failure, context.Cause(ctx))
	}
	if err := p.checkPolicy(&found.Diff); err != nil {
		return err
	}
	found.harmless, err = p.checkReferences(ctx, found.Undecryptable, failure)
	if err != nil || failure != nil {
		return cmp.Or(err, failure)
	}
	if p.Kind().RunsProgram && p.Job.Options.ExpectNoChanges && !found.Diff.Empty() {
		return attempt.Stopped("no changes were expected, and the plan has some (%s); nothing was changed", found.Counts)
	}
	// The hook may be a guard, and has the run's secrets anyway.
	file := filepath.Join(p.Dir, "diff.json")
	if err := os.WriteFile(file, attempt.EncodeDiff(found.Diff.Unmasked()), 0o600); err != nil {
		return err
	}
	return p.Hooks(ctx, config.AfterPlan, workspace.EnvDiff+"="+file)
}

// Doubt is the error of a plan that was made on a sparse checkout and cannot be believed. A
// program that lists a folder finds less there, and does not fail.
type Doubt struct{ reason string }

func (d *Doubt) Error() string { return d.reason }

func (p *Planner) doubtSparse(diff change.Diff) *Doubt {
	switch {
	case !p.Source.Sparse || !p.Kind().RunsProgram:
		return nil
	case len(diff.Destructive()) > 0:
		return &Doubt{"the plan deletes or replaces something"}
	case p.reads.ListedPartly():
		return &Doubt{"a folder that the program lists is not whole"}
	default:
		return nil
	}
}
