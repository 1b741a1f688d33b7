package job

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// guarding is what an attempt remembers between its plan and its apply.
type guarding struct{}

func (r *runner) planFile() string { return filepath.Join(r.dir, "plan.json") }

// guard plans an up or a destroy wherever a rule has a say in it, and returns nil only
// if it may go on. Pulumi then holds an up to that plan, unless plans are compared.
func (r *runner) guard(ctx context.Context, state pulumi.State) error {
	job := r.job
	up := job.Operation == lifecycle.Up
	// Resources that stackrun did not make are not changed by surprise.
	first := up && !job.Managed && state.Resources() > 0
	switch {
	case job.Unmoved != "" && job.Unmoved != state.Digest():
		return &standstill{verdict: lifecycle.VerdictWithdrawn, reason: "the state was written after the drift was found, which may be someone's hotfix"}
	case !up && job.Operation != lifecycle.Destroy,
		job.Rule.When == config.Never && job.Policy.Empty() && !first && !r.hasPlanHooks() && (!up || (!job.Options.ExpectNoChanges && !r.sparse)):
		return nil
	}

	// An approval's digest is that of what the plan rests on, and that of its changes.
	basis := fmt.Sprintf("%.16x", sha256.Sum256([]byte(state.Digest()+job.Basis)))
	r.bound = up && !job.Rule.Compare
	// Though the state has not moved, the cloud that a refresh reads may have, and so may
	// a pack, or what a hook exports.
	if r.bound && job.SavedPlan != "" && strings.HasPrefix(job.Approved, basis) && !r.refreshes() && len(r.packs) == 0 && !r.hasPlanHooks() {
		err := r.fetchPlan(ctx)
		if err == nil {
			r.log.say("Nothing has moved since the plan was approved, so that plan is applied.")
			return nil
		}
		r.log.say("The saved plan cannot be read, so it is made again and compared: %v", err)
	}
	r.step(ctx, lifecycle.PhasePlan, "planning")
	if err := r.preview(ctx, state); err != nil {
		return err
	}
	diff := r.report.Diff
	changes := diff.Digest()[:32]
	reason := approvalReason(job.Rule, job.Purpose, first, diff)
	switch {
	case job.Approved != "" && strings.HasSuffix(job.Approved, changes):
		r.log.say("The changes are the ones that were approved.")
		reason = ""
	case job.Approved != "" && (reason != "" || !diff.Empty()):
		reason = "the stack or its plan has changed since the approval"
	}
	if reason == "" {
		r.report = nil
		return nil
	}
	if r.bound {
		r.result.Plan = r.storePlan(ctx)
	}
	return needsApproval(reason, basis+changes)
}

// approvalReason says why a plan needs approval, or returns "".
func approvalReason(rule config.Approval, purpose lifecycle.Purpose, first bool, diff change.Diff) string {
	switch destructive := len(diff.Destructive()); {
	case diff.Empty() && (rule.When != config.Always || !rule.AskEmpty):
		return ""
	case first && !diff.Empty():
		return "the stack was deployed by something else, and this first run would change it"
	case purpose == lifecycle.Rollback:
		return "a rollback needs approval"
	case rule.When != config.Never && destructive > 0:
		return fmt.Sprintf("it deletes or replaces %d resource(s)", destructive)
	case rule.When == config.Always:
		return "every deploy of the stack needs approval"
	default:
		return ""
	}
}

// preview finds out what the run would do, and holds that to the rules that no
// approval can lift.
func (r *runner) preview(ctx context.Context, state pulumi.State) error {
	if err := r.beforePlan(ctx); err != nil {
		return err
	}
	err := r.runPreview(ctx, state)
	if err == nil {
		err = r.replan(ctx, state)
	}
	return r.judge(ctx, err)
}

// beforePlan runs the hooks of that stage.
func (r *runner) beforePlan(ctx context.Context) error {
	if err := r.hooks(ctx, config.BeforePlan); err != nil {
		return err
	}
	if len(r.setup().Hooks[config.BeforePlan]) > 0 {
		// Or the time, and any failure, would count as the hook's.
		r.step(ctx, lifecycle.PhasePlan, "planning")
	}
	return nil
}

func (r *runner) runsProgram() bool {
	return r.job.Operation == lifecycle.Up || r.job.Operation == lifecycle.Preview
}

// runPreview runs Pulumi's preview with the run's flags, and leaves what it found in r.report.
func (r *runner) runPreview(ctx context.Context, state pulumi.State) error {
	flags := r.flags()
	flags.Preview = true
	// Only a plan says whether a secret output changes.
	if r.bound || r.savesPlan() || (r.runsProgram() && state.HasSecretOutputs()) {
		flags.Plan = r.planFile()
	}
	err := r.operate(ctx, flags)
	// Each stack that a stateless one refers to is copied when Pulumi first misses it.
	for err != nil && r.copyReference(ctx, err) {
		err = r.operate(ctx, flags)
	}
	return err
}

// judge holds the preview in r.report, which ended with failure, to the policies and
// to the afterPlan hooks. A policy is what fails some previews, so it is looked at first.
func (r *runner) judge(ctx context.Context, failure error) error {
	if violation := r.checkPolicy(); violation != nil && ctx.Err() == nil {
		return violation
	}
	if failure != nil {
		return failure
	}
	if r.runsProgram() && r.job.Options.ExpectNoChanges && !r.report.Diff.Empty() {
		return stopped("no changes were expected, and the plan has some (%s); nothing was changed", r.report.Counts)
	}
	file := filepath.Join(r.dir, "diff.json")
	if err := os.WriteFile(file, encodeDiff(r.report.Diff), 0o600); err != nil {
		return err
	}
	return r.hooks(ctx, config.AfterPlan, envDiff+"="+file)
}

func (r *runner) hasPlanHooks() bool {
	hooks := r.setup().Hooks
	return len(hooks[config.BeforePlan])+len(hooks[config.AfterPlan]) > 0
}

// violatesPlan is how Pulumi's engine words each departure from a plan.
var violatesPlan = regexp.MustCompile(`violates plan|is not allowed by the plan|expected resource operations for`)

// apply carries out the run's operation for real.
func (r *runner) apply(ctx context.Context) error {
	flags := r.flags()
	if r.bound {
		flags.Plan = r.planFile()
	}
	if r.job.Operation == lifecycle.Up {
		if err := r.workspace.Tag(ctx, r.setup().Tags); err != nil {
			return fmt.Errorf("setting the stack's tags: %w", err)
		}
	}
	err := r.operate(ctx, flags)
	if err == nil || pulumi.Died(err) || ctx.Err() != nil {
		return err
	}
	done := "Nothing had been changed"
	if resources := r.report.Diff.Resources; len(resources) > 0 {
		var names []string
		for _, resource := range resources[:min(len(resources), 10)] {
			names = append(names, resource.Name())
		}
		done = fmt.Sprintf("Already done: %s (%s)", r.report.Counts, lifecycle.Clip(strings.Join(names, ", "), 500))
	}
	if finding, found := mandatory(r.report.Diff.Findings); found {
		return stopped("a policy stopped the run, over a value that the plan could not know: %s\n%s.", finding.Line(), done)
	}
	if r.bound && violatesPlan.MatchString(err.Error()) {
		return stopped("plan violation: the program did something that its plan did not have. %s.\n%s\n"+
			"If the program differs harmlessly each time it runs, set `plan: compare`. Then `stackrun run %s up`.", done, lifecycle.Clip(err.Error(), 2500), r.job.Stack)
	}
	return err
}

// storePlan uploads the plan. Without it, applying falls back on comparing.
func (r *runner) storePlan(ctx context.Context) bool {
	plan, err := os.ReadFile(r.planFile())
	if err == nil {
		plan, err = seal(r.job.Passphrase, r.api.attempt, plan)
	}
	if err != nil {
		r.log.say("The plan could not be stored: %v", err)
		return false
	}
	return r.store(ctx, protocol.ArtifactPlan, plan)
}

func (r *runner) fetchPlan(ctx context.Context) error {
	plan, err := r.api.plan(ctx)
	if err == nil {
		plan, err = unseal(r.job.Passphrase, r.job.SavedPlan, plan)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(r.planFile(), plan, 0o600)
}
