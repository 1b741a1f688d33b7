package plan

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"slices"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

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

// basis identifies what a plan rests on besides the commit.
func (p *Planner) basis() string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(p.State.Digest()+p.Job.Basis)))
}

// checkApproval returns nil if a plan needs no approval, or is the one that has it.
func (p *Planner) checkApproval(ctx context.Context, diff change.Diff, binding Binding) error {
	planned := planID{basis: p.basis(), options: diff.OptionsDigest()[:digestLength], changes: diff.Digest()[:digestLength]}
	reason := approvalReason(p.Job.Consent, p.foreign, p.outside, diff)
	if p.Job.Approved == "" {
		undoes, err := p.undoesIgnored(ctx, diff)
		if err != nil {
			return err
		}
		reason = cmp.Or(undoes, reason)
	}
	switch {
	case parsePlanID(p.Job.Approved).covers(planned):
		p.Log.Say("The changes are the ones that were approved.")
		return nil
	case reason == "" && (p.Job.Approved == "" || diff.Empty()):
		return nil
	case p.Job.Approved != "" && (!p.outside || len(diff.Destructive()) == 0):
		reason = "the stack or its plan has changed since the approval"
	}
	if binding != Unbound {
		p.Found.Plan = p.storePlan(ctx)
	}
	return attempt.NeedsApproval(reason, planned.String())
}

// approvalReason says why a plan needs approval, or returns "".
func approvalReason(consent protocol.Consent, foreign, outside bool, diff change.Diff) string {
	rule := consent.Rule
	destructive := diff.Destructive()
	what := "the stack itself"
	if n := len(slices.DeleteFunc(slices.Clone(destructive), change.Resource.IsRoot)); n > 0 {
		what = lifecycle.Count(n, "resource")
	}
	switch {
	case diff.Empty() && (rule.When != config.Always || !rule.AskEmpty):
		return ""
	case foreign && !diff.Empty():
		return "the stack was deployed by something else, and this first run would change it"
	case outside && len(destructive) > 0:
		return fmt.Sprintf("the state was changed outside stackrun, and this plan deletes or replaces %s that may have been moved or imported into it", what)
	case consent.Demands != "":
		return consent.Demands
	case rule.When != config.Never && len(destructive) > 0:
		return "it deletes or replaces " + what
	case rule.When != config.Never && len(diff.Unguarded()) > 0:
		return "it takes protect or retainOnDelete off " + lifecycle.Count(len(diff.Unguarded()), "resource")
	case rule.When == config.Always:
		return "every deploy of the stack needs approval"
	default:
		return ""
	}
}

// reuseApproved fetches the plan that was approved, and reports whether it still holds.
func (p *Planner) reuseApproved(ctx context.Context) bool {
	// Though the state has not moved, the cloud that a refresh reads may have, and so may
	// a pack, or what a hook exports.
	if p.Job.SavedPlan == "" || parsePlanID(p.Job.Approved).basis != p.basis() || p.Refreshes() || len(p.packs) > 0 || p.hasHooks() {
		return false
	}
	if err := p.fetchPlan(ctx); err != nil {
		p.Log.Say("The saved plan cannot be read, so it is made again and compared: %v", err)
		return false
	}
	p.Log.Say("Nothing has moved since the plan was approved, so that plan is applied.")
	return true
}

// storePlan uploads the plan. Without it, applying falls back on comparing.
func (p *Planner) storePlan(ctx context.Context) bool {
	plan, err := os.ReadFile(p.file())
	if err == nil {
		plan, err = seal(p.Job.Passphrase, p.API.Attempt, plan)
	}
	if err != nil {
		p.Log.Say("The plan could not be stored: %v", err)
		return false
	}
	return p.Store(ctx, protocol.ArtifactPlan, plan)
}

func (p *Planner) fetchPlan(ctx context.Context) error {
	plan, err := p.API.Download(ctx, "plan")
	if err == nil {
		plan, err = unseal(p.Job.Passphrase, p.Job.SavedPlan, plan)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(p.file(), plan, 0o600)
}
