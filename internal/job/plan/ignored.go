package plan

import (
	"context"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// mayUndoIgnored is true for a revert of a stack whose checks ignore some drift. Pulumi puts
// back all that the program sets, and nobody has been shown that part.
func (p *Planner) mayUndoIgnored() bool {
	return p.Job.Purpose == lifecycle.Revert && len(p.Job.DriftIgnore) > 0
}

// undoesIgnored says which ignored drift a plan would undo, or returns "".
func (p *Planner) undoesIgnored(ctx context.Context, plan change.Diff) (string, error) {
	if !p.mayUndoIgnored() || len(plan.Resources) == 0 {
		return "", nil
	}
	p.Step(ctx, lifecycle.PhasePlan, "checking whether the plan undoes drift that is ignored")
	drift, err := p.Pulumi.Run(ctx, lifecycle.Drift, p.Flags())
	names := drift.Diff.Undoing(plan, p.Job.DriftIgnore)
	if err != nil || len(names) == 0 {
		return "", err
	}
	return "it would also put back what the stack's drift checks ignore: " + strings.Join(names, ", "), nil
}
