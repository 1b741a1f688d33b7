package runners

import (
	"context"
	"fmt"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets"
)

func (c *Service) addSecrets(ctx context.Context, job *protocol.Job, run *lifecycle.Run, profile config.Profile) (err error) {
	if job.Passphrase, err = c.Passphrase(ctx, profile); err != nil {
		return err
	}
	job.Secrets, job.SecretVersions = map[string]string{}, map[string]string{}
	for _, name := range job.Settings.Secrets() {
		if job.Merge != nil && !profile.Gives(job.Merge.Way, job.Project, job.Settings, name) {
			job.Withheld = append(job.Withheld, name)
			continue
		}
		if job.Secrets[name], err = c.Secrets.Get(ctx, name); err != nil {
			return fmt.Errorf("%w, then %s", err, run.Again())
		}
		job.SecretVersions[name] = secrets.Version(job.Passphrase, job.Secrets[name])
	}
	if job.Merge != nil && profile.StandsIn(job.Merge.Way) {
		return c.addStandIns(ctx, job, run, profile)
	}
	return nil
}

// rotated reports whether a secret that the job's stack was last deployed with has another
// value now, or is no longer given to it.
func (c *Service) rotated(ctx context.Context, job protocol.Job, stack lifecycle.Stack) (bool, error) {
	if stack.Deployed == nil {
		return false, nil
	}
	deployed, err := c.Store.Run(ctx, stack.Deployed.Run)
	if err != nil {
		return false, err
	}
	// One in config is encrypted in the state, so Pulumi masks it.
	unencrypted := deployed.Revision.Target.Settings
	unencrypted.Config = nil
	for name, version := range deployed.Secrets {
		if unencrypted.Uses(name) && job.SecretVersions[name] != version {
			return true, nil
		}
	}
	return false, nil
}
