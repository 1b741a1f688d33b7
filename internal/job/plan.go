package job

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// binding is how an up is held to its plan.
type binding int

const (
	unbound binding = iota
	// toSteps keeps it from any step that a rule has not seen. Nobody has approved its values.
	toSteps
	// toValues holds it to all of an approved plan.
	toValues
)

func (r *runner) planFile() string { return filepath.Join(r.dir, "plan.json") }

// guard plans an up or a destroy wherever a rule has a say in it, and returns nil only
// if it may go on.
func (r *runner) guard(ctx context.Context, state pulumi.State) error {
	job := r.job
	up := job.Operation == lifecycle.Up
	// Resources that stackrun did not make are not changed by surprise.
	first := up && !job.Managed && state.Resources() > 0
	judgesSteps := job.Rule.When != config.Never || len(job.Policy.NeverDelete) > 0 || first || (up && (job.Options.ExpectNoChanges || r.sparse))
	switch {
	case job.ExpectedDigest != "" && job.ExpectedDigest != state.Digest():
		return &standstill{verdict: lifecycle.VerdictWithdrawn, reason: "the state was written after the drift was found, which may be someone's hotfix"}
	case !up && job.Operation != lifecycle.Destroy,
		!judgesSteps && job.Policy.Empty() && !r.hasPlanHooks() && !r.refers:
		return nil
	}
	switch {
	case !up || job.Rule.Compare:
	case job.Approved != "":
		r.binding = toValues
	case judgesSteps:
		r.binding = toSteps
	}

	basis := fmt.Sprintf("%.16x", sha256.Sum256([]byte(state.Digest()+job.Basis)))
	approved := parsePlanID(job.Approved)
	// Though the state has not moved, the cloud that a refresh reads may have, and so may
	// a pack, or what a hook exports.
	settled := !r.refreshes() && len(r.packs) == 0 && !r.hasPlanHooks()
	if r.binding == toValues && job.SavedPlan != "" && approved.basis == basis && settled {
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
	planned := planID{basis: basis, options: diff.OptionsDigest()[:digestLength], changes: diff.Digest()[:digestLength]}
	reason := approvalReason(job.Rule, job.Purpose, first, diff)
	switch {
	case approved.covers(planned):
		r.log.say("The changes are the ones that were approved.")
		reason = ""
	case job.Approved != "" && (reason != "" || !diff.Empty()):
		reason = "the stack or its plan has changed since the approval"
	}
	if reason != "" {
		if r.binding != unbound {
			r.result.Plan = r.storePlan(ctx)
		}
		return needsApproval(reason, planned.String())
	}
	r.report = nil
	if r.binding == toSteps {
		return pulumi.Loosen(r.planFile())
	}
	return nil
}

// planID identifies a plan to its approval, by the digests of what it rests on, of what it
// does to and by resource options, and of its other changes.
type planID struct{ basis, options, changes string }

const digestLength = 32

func (id planID) String() string { return id.basis + id.options + id.changes }

// parsePlanID leaves options empty for an approval in format 1, which was given without them.
func parsePlanID(text string) planID {
	if len(text) < 2*digestLength {
		return planID{}
	}
	last := len(text) - digestLength
	return planID{basis: text[:digestLength], options: text[digestLength:last], changes: text[last:]}
}

func (id planID) covers(plan planID) bool {
	return id.changes == plan.changes && (id.options == "" || id.options == plan.options)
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
	case rule.When != config.Never && len(diff.Unguarded()) > 0:
		return fmt.Sprintf("it takes protect or retainOnDelete off %d resource(s)", len(diff.Unguarded()))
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
	r.standIns.planned = err == nil
	if err = r.adoptDerived(ctx, state, err); err == nil {
		err = r.doubtSparse()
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
	flags.Preview, flags.From = true, state
	// Only the saved plan shows a changed secret output, most options, and what uses a reference.
	if r.runsProgram() {
		flags.Plan = r.planFile()
	}
	err := r.operate(ctx, flags)
	// Each stack that a stateless one refers to is copied when Pulumi first misses it.
	for err != nil && r.copyReference(ctx, err) {
		err = r.operate(ctx, flags)
	}
	if err != nil && pulumi.CannotSavePlan(err) {
		r.log.say("Pulumi cannot save a plan that migrates the state, so this one is compared and binds nothing.")
		r.binding, flags.Plan = unbound, ""
		err = errors.Join(os.WriteFile(r.planFile(), []byte("{}"), 0o600), r.operate(ctx, flags))
	}
	return err
}

// judge holds the preview in r.report, which ended with failure, to the policies and
// to the afterPlan hooks. A policy is what fails some previews, so it is looked at first.
func (r *runner) judge(ctx context.Context, failure error) error {
	if violation := r.checkPolicy(); violation != nil && ctx.Err() == nil {
		return violation
	}
	// A program that got {} for a secret may have failed over that.
	if err := r.checkReferences(ctx, failure); err != nil {
		return err
	}
	if failure != nil {
		return failure
	}
	if r.runsProgram() && r.job.Options.ExpectNoChanges && !r.report.Diff.Empty() {
		return stopped("no changes were expected, and the plan has some (%s); nothing was changed", r.report.Counts)
	}
	// The hook may be a guard, and has the run's secrets anyway.
	file := filepath.Join(r.dir, "diff.json")
	if err := os.WriteFile(file, encodeDiff(r.report.Diff.Unmasked()), 0o600); err != nil {
		return err
	}
	return r.hooks(ctx, config.AfterPlan, envDiff+"="+file)
}

func (r *runner) hasPlanHooks() bool {
	hooks := r.setup().Hooks
	return len(hooks[config.BeforePlan])+len(hooks[config.AfterPlan]) > 0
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
	plan, err := r.api.download(ctx, "plan")
	if err == nil {
		plan, err = unseal(r.job.Passphrase, r.job.SavedPlan, plan)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(r.planFile(), plan, 0o600)
}
