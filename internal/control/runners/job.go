package runners

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/repos"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
)

// job gathers all that a run's attempt needs.
func (c *Service) job(ctx context.Context, state *lifecycle.State, run *lifecycle.Run) (protocol.Job, error) {
	stack, revision, target := state.Stack, run.Revision, run.Revision.Target
	installation := c.Installation.Current()
	// Asked again, since the operator may have changed the profile while the run waited.
	profile, err := installation.Permit(revision.Use(run.Repository))
	if err != nil {
		return protocol.Job{}, &lifecycle.Refusal{Reason: err.Error()}
	}
	job := protocol.Job{
		Run: run.ID, Stack: run.Record().Stack, Operation: run.Operation, Purpose: run.Purpose, Options: run.OptionsInForce(),
		Cache:  c.cache(ctx, stack, run, profile),
		Labels: protocol.Labels{Repository: run.Repository, Delivery: run.Delivery, Again: run.Again()},
		Checkout: protocol.Checkout{
			Commit: revision.Commit, Ref: revision.At.Ref(), Merge: revision.Merge, Substitutes: stack.Substitutes(run),
			Dir: target.Dir, ConfigDir: target.ConfigDir,
		},
		Reads: reads(stack, run),
		Target: protocol.Target{
			Settings: target.Settings.WithInputs(target.Project, revision.Values),
			Project:  target.Project, PulumiStack: target.PulumiName(), Backend: cmp.Or(target.Backend, c.Backend),
		},
		Credentials:  protocol.Credentials{Masks: c.Masks},
		StackHistory: protocol.StackHistory{Applied: run.Applied},
		Consent:      protocol.Consent{Rule: state.Rule(run), Demands: state.Demands(run)},
		Policing:     protocol.Policing{Policy: installation.Policy.With(profile.Policy).With(stack.Settings.Policy)},
		Leftovers:    protocol.Leftovers{Writers: stack.Writers, Suspects: stack.Suspects, Interrupted: stack.Interrupted, Repair: run.Repair},
		Pacing:       protocol.Pacing{Heartbeat: c.Heartbeat},
	}
	if run.Current().Trust != nil {
		job.KeepWarm = stack.Settings.Speed.KeepWarm
	}
	if approval := run.Approval; approval != nil {
		job.Approved, job.SavedPlan = approval.Digest, approval.Saved
	}
	if drift := stack.Settings.Drift; drift != nil {
		job.DriftIgnore = drift.Ignore
	}
	if run.Kind().ByHand {
		// A person's Pulumi needs what opens the state and the cluster, and no other secret.
		setup := job.Settings.Setup
		job.Settings.Config, job.Settings.Setup = nil, config.Setup{PulumiVersion: setup.PulumiVersion, Kubernetes: setup.Kubernetes}
	}
	// Nobody looks after a review stack, so nobody would approve its plan.
	if stack.Pull == "" {
		job.Left, job.Outside = stack.Digest, stack.Outside
	}
	job.AsDeployed = !stack.Dirty && state.IsDeployed(revision)
	if !stack.LacksInventory() {
		job.Inventoried = stack.Inventory.Digest
	}
	if run.Purpose == lifecycle.Revert {
		job.ExpectedDigest = cmp.Or(stack.Digest, "unknown")
	}
	// What has to go must not stay because its code has stopped working.
	job.WithoutCode = run.Kind().TearsDown && stack.Teardown.Failures%2 == 1
	if job.Merge != nil && job.Merge.Way == config.Added {
		job.Scratch = !profile.Reads(target.Project + "/" + target.Settings.ShortName())
	}
	subject, err := c.subject(ctx, stack)
	if err != nil {
		return job, err
	}
	// A session reads no code, and so works while the Git host is down.
	if !run.Kind().ByHand {
		if err := errors.Join(c.addHistory(ctx, &job, subject, target.State()), c.addRemotes(ctx, &job, stack)); err != nil {
			return job, err
		}
	}
	if err := c.addAccounts(ctx, &job, run, profile.Task, subject); err != nil {
		return job, err
	}
	if err := c.followCluster(ctx, &job, stack); err != nil {
		return job, err
	}
	err = c.addSecrets(ctx, &job, run, profile)
	if err == nil {
		job.Rotated, err = c.rotated(ctx, job, subject)
	}
	if err == nil {
		err = c.addArtifacts(ctx, &job, run, profile)
	}
	job.Basis = basis(job, stack.Seen)
	return job, err
}

// basis says what a plan rests on besides the commit and the state. An approved plan is
// made again and compared if this has changed. Waiting approvals hold a hash of the
// text, so anything new has to leave it as it is while it is unset.
func basis(job protocol.Job, seen map[string]string) string {
	o := job.Options
	packs := make([]string, len(job.Policy.Packs))
	for i, pack := range job.Policy.Packs {
		packs[i] = fmt.Sprintf("{%s %s %s %d}", pack.Path, pack.Repository, pack.Ref, []byte(pack.Config))
	}
	return fmt.Sprintf("%s %s {%s %t %s %t %t %t %d %d %s} {%s %s}", job.SecretVersions, seen,
		o.Targets, o.TargetDependents, o.Replace, o.ContinueOnError, o.ExpectNoChanges, o.RunProgram, o.Verbosity, o.Retries, o.Backoff,
		packs, job.Policy.NeverDelete)
}

// subject returns the stack that a request's previews are of, which may not exist, or else the stack itself.
func (c *Service) subject(ctx context.Context, stack lifecycle.Stack) (lifecycle.Stack, error) {
	if !stack.Record().Previews() {
		return stack, nil
	}
	subject, err := c.Store.Stack(ctx, stack.Record().Stack)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return subject, err
}

// addHistory says what stackrun has done with the stack, under its own name or another.
func (c *Service) addHistory(ctx context.Context, job *protocol.Job, stack lifecycle.Stack, state selection.StateID) (err error) {
	job.Deployed, job.Managed = stack.Deployed != nil && !job.Scratch, stack.Managed == state
	if stack.Formerly != "" && stack.Managed == "" {
		if stack, err = c.Store.Stack(ctx, stack.Formerly); err != nil {
			return err
		}
	}
	former := stack.Managed.ProjectAndStack()
	if !stack.Exists() || former == "" || former == job.Project+"/"+job.Settings.ShortName() {
		return nil
	}
	if stack.Deployed != nil {
		deployed, err := c.Store.Run(ctx, stack.Deployed.Run)
		if err != nil {
			return err
		}
		stack.Settings = deployed.Revision.Target.Settings
	}
	if !selection.StartsAnew(stack.Settings, job.Settings) {
		job.Formerly = former
	}
	return nil
}

// addRemotes adds the credentials for the code, and for each policy pack in Git.
func (c *Service) addRemotes(ctx context.Context, job *protocol.Job, stack lifecycle.Stack) (err error) {
	ctx = forge.ForRunner(ctx)
	remote := func(repository string, byRef bool) (forge.Remote, error) {
		host, err := c.Hosts.Host(repository)
		if err == nil && byRef {
			// A commit's ID vouches for its files. A branch or a tag could be a namesake's.
			_, err = repos.Confirm(ctx, host)
		}
		if err != nil {
			return forge.Remote{}, err
		}
		found, err := host.Remote(ctx, repository)
		if err != nil {
			return found, fmt.Errorf("getting a credential for %s: %w", repository, err)
		}
		return found, nil
	}
	if job.Remote, err = remote(stack.Repository, false); err != nil {
		return err
	}
	// A repository's packs go with its settings, so they too are the default branch's.
	switch desired := stack.Desired; {
	case !desired.OnDefaultBranch:
	case desired.Merge != nil:
		job.PolicyCommit = desired.Merge.Base
	default:
		job.PolicyCommit = desired.Commit
	}
	job.PackRemotes = map[string]forge.Remote{}
	for _, pack := range job.Policy.Packs {
		if pack.Repository != "" {
			if job.PackRemotes[pack.Repository], err = remote(pack.Repository, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// reads returns what a run's stack is known to use.
func reads(stack lifecycle.Stack, run *lifecycle.Run) protocol.Reads {
	if run.Revision.Merge != nil {
		return protocol.Reads{Derived: run.Revision.Derived, Learned: run.Revision.Learned}
	}
	return protocol.Reads{Derived: run.Revision.Derived, Learned: stack.LearnedBy(stack.Edition()), Blind: stack.Blind}
}
