package runners

import (
	"context"
	"log/slog"
	"path"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// TrailRole is the one that may look up CloudTrail's events in the installation's account. Those
// hold the parameters of everyone's calls, so no task's role may: pull requests would have it.
type TrailRole struct {
	// ARN has the path of all the roles that the installation makes.
	ARN    string
	Assume func(ctx context.Context, role, session string) (protocol.AWSKeys, error)
}

// TrailTerms returns what a runner needs to look up who has caused drift.
func (c *Service) TrailTerms(ctx context.Context, caller Caller) (terms protocol.TrailTerms, err error) {
	run, err := c.run(ctx, caller.Attempt.ID)
	if err != nil {
		return terms, err
	}
	if !run.MayTrace() {
		return terms, lifecycle.Refuse("only a drift check or a refresh of merged code looks up who changed a resource")
	}
	installation := c.Installation.Current()
	profile, err := installation.Permit(run.Revision.Use(run.Repository))
	if err != nil {
		return terms, lifecycle.Refuse("%v", err)
	}
	stack, err := c.Store.Stack(ctx, run.Stack)
	if err != nil {
		return terms, err
	}
	terms.Since, terms.Roles = stack.Clean, c.ownRoles()
	if stack.Drift != nil {
		terms.Known = stack.Drift.Explained
	}
	if terms.Deploys, err = c.deploysSince(ctx, stack); err != nil {
		return terms, err
	}
	terms.Borrowed = c.borrow(ctx, profile, run.ID)
	return terms, nil
}

// borrow assumes the roles with which a profile's runs may look up events. One that fails is
// left out, as resources in other accounts can do without it.
func (c *Service) borrow(ctx context.Context, profile config.Profile, run string) []protocol.AWSKeys {
	if c.Trail.ARN == "" {
		return nil
	}
	roles := profile.Task.TrailRoles()
	// A profile that stackrun grants nothing in its account is not shown what goes on there.
	if len(profile.Allowed()) > 0 {
		roles = append(roles, c.Trail.ARN)
	}
	borrowed := make([]protocol.AWSKeys, len(roles))
	_ = c.Store.Each(len(roles), func(i int) error {
		keys, err := c.Trail.Assume(ctx, roles[i], "stackrun-"+run)
		if err == nil {
			borrowed[i] = keys
		} else {
			slog.WarnContext(ctx, "assuming a role that looks up CloudTrail's events", "role", roles[i], "error", err)
		}
		return nil
	})
	return slices.DeleteFunc(borrowed, func(keys protocol.AWSKeys) bool { return keys.Role == "" })
}

func (c *Service) ownRoles() (roles []string) {
	if c.Trail.ARN != "" {
		roles = append(roles, path.Dir(c.Trail.ARN)+"/")
	}
	for _, profile := range c.Installation.Current().Profiles {
		roles = append(roles, profile.Task.Preview.ARN, profile.Task.Apply.ARN)
		for _, other := range profile.Task.AWSProfiles {
			roles = append(roles, other.Preview, other.Apply)
		}
	}
	slices.Sort(roles)
	return slices.DeleteFunc(slices.Compact(roles), func(role string) bool { return role == "" })
}

// deploysSince returns when runs have changed a stack's resources since it was last clean.
func (c *Service) deploysSince(ctx context.Context, stack lifecycle.Stack) (spans []protocol.Span, err error) {
	for run, err := range c.Store.History(ctx, stack.Name) {
		if err != nil {
			return nil, err
		}
		for _, a := range run.Attempts {
			if a.Wrote && run.Kind().Deploys && (run.Ended.IsZero() || !run.Ended.Before(stack.Clean)) {
				spans = append(spans, protocol.Span{From: a.Claimed, To: run.EndOf(a)})
			}
		}
		// An older run may have waited for approval until after that.
		if run.Created.Before(stack.Clean.AddDate(0, 0, -7)) {
			break
		}
	}
	return spans, nil
}
