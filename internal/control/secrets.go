package control

import (
	"context"
	"fmt"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets"
)

func (c *Runners) addSecrets(ctx context.Context, job *protocol.Job, run *lifecycle.Run, profile config.Profile) (err error) {
	if job.Passphrase, err = secrets.Passphrase(ctx, c.Secrets, profile); err != nil {
		return err
	}
	job.Secrets, job.SecretVersions = map[string]string{}, map[string]string{}
	for _, name := range job.Settings.Secrets() {
		if job.Merge != nil && !profile.Shares(job.Merge.Way, name) {
			job.Withheld = append(job.Withheld, name)
			continue
		}
		if job.Secrets[name], err = c.Secrets.Get(ctx, name); err != nil && run.Pull != "" {
			return fmt.Errorf("%w, then comment /stackrun preview", err)
		} else if err != nil {
			return fmt.Errorf("%w, then `stackrun run %s %s`", err, run.Stack, run.Operation)
		}
		job.SecretVersions[name] = secrets.Version(job.Passphrase, job.Secrets[name])
	}
	return nil
}

// Stale returns the stacks that were last deployed with another value of a secret
// than the given one.
func (c *Runners) Stale(ctx context.Context, secret, value string) ([]string, error) {
	stacks, err := c.Store.Stacks(ctx, "")
	if err != nil {
		return nil, err
	}
	stale, versions := []string{}, map[string]string{}
	for _, stack := range stacks {
		profile, known := c.Installation.Current().Profiles[stack.Settings.Profile]
		if !known || stack.Deployed == nil || stack.Held(lifecycle.Removed) || !stack.Settings.Uses(secret) {
			continue
		}
		if versions[profile.Name] == "" {
			passphrase, err := secrets.Passphrase(ctx, c.Secrets, profile)
			if err != nil {
				return nil, err
			}
			versions[profile.Name] = secrets.Version(passphrase, value)
		}
		run, err := c.Store.Run(ctx, stack.Deployed.Run)
		if err != nil {
			return nil, err
		}
		if run.Secrets[secret] != versions[profile.Name] {
			stale = append(stale, stack.Name)
		}
	}
	return stale, nil
}
