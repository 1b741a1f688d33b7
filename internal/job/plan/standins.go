package plan

import (
	"cmp"
	"context"
	"strings"

	"github.com/stackrun/stackrun/internal/job/install"
	"github.com/stackrun/stackrun/internal/job/stack"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// maxAdoptions bounds the previews of the deployed code. It takes another for each
// resource in a chain whose false replacement hides the values below it.
const maxAdoptions = 4

// withoutFalseChanges previews again if the first preview, which ended with failure, has
// changed secrets that the deployed code would change in the same way.
func (p *Planner) withoutFalseChanges(ctx context.Context, first *preview, failure error) (*preview, error) {
	// A false replacement of a protected resource fails the preview, which then saves no plan.
	suspect := failure != nil && strings.Contains(pulumi.Unmasked(failure), "marked for protection")
	if first.saved {
		suspect, failure = p.ChangesSecrets(p.file())
	}
	if !suspect {
		return first, failure
	}
	adopted := false
	err := p.WithDeployed(ctx, func(deployed *stack.Stack) (err error) {
		adopted, err = p.adoptFrom(ctx, &Planner{Stack: deployed})
		return err
	})
	if err != nil {
		p.Warn("a change of a secret value in this preview may be false, as the deployed code could not be previewed for comparison: %v", err)
	}
	if !adopted {
		return first, cmp.Or(context.Cause(ctx), failure)
	}
	p.Step(ctx, lifecycle.PhasePlan, "previewing the pull request again")
	return p.runPulumi(ctx)
}

// adoptFrom gives the copy of the state the secrets that the deployed code builds.
func (p *Planner) adoptFrom(ctx context.Context, deployed *Planner) (adopted bool, err error) {
	cache := install.OpenCache(ctx, deployed.Attempt)
	defer cache.Close(false)
	if err := install.Run(ctx, deployed.Workspace, cache); err != nil {
		return false, err
	}
	if err := deployed.beforePlan(ctx); err != nil {
		return false, err
	}
	for range maxAdoptions {
		found, err := deployed.runPulumi(ctx)
		if !found.saved {
			return adopted, err
		}
		changed, err := p.Adopt(deployed.file())
		adopted = adopted || changed
		if err != nil || !changed || len(found.Diff.Unknowns()) == 0 {
			return adopted, err
		}
	}
	return adopted, nil
}
