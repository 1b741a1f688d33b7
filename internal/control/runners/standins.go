package runners

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/standin"
	"github.com/stackrun/stackrun/internal/store"
)

// Any process in a task can read what the runner holds and repeat its calls. So the task
// of an unmerged preview is never given the passphrase, not even for a moment: it sends
// ciphertexts here, and gets stand-ins back.

// maker returns the maker of a run's stand-ins, which leaves alone the secrets that the run is given.
func (c *Service) maker(ctx context.Context, run *lifecycle.Run, profile config.Profile) (*standin.Maker, error) {
	passphrase, err := c.Passphrase(ctx, profile)
	if err != nil {
		return nil, err
	}
	maker, target := standin.NewMaker(passphrase, run.ID), run.Revision.Target
	for _, name := range target.Settings.Secrets() {
		if profile.Gives(run.Revision.Merge.Way, target.Project, target.Settings, name) {
			value, err := c.Secrets.Get(ctx, name)
			if err != nil {
				return nil, err
			}
			maker.Show(value)
		}
	}
	return maker, nil
}

// addStandIns takes the passphrase out of a job, and gives it stand-ins for the config's secrets.
func (c *Service) addStandIns(ctx context.Context, job *protocol.Job, run *lifecycle.Run, profile config.Profile) error {
	passphrase := job.Passphrase
	job.Passphrase, job.StandIns = rand.Text(), &protocol.StandIns{Secrets: map[string]string{}}
	job.Settings.Env = maps.Clone(job.Settings.Env)
	delete(job.Settings.Env, config.PassphraseVariable)
	job.Withheld = slices.DeleteFunc(job.Withheld, func(name string) bool { return !job.Settings.Uses(name) })

	names := config.Stack{Config: job.Settings.Config}.Secrets()
	if job.Merge.Way == config.Added {
		// The request chose these names, so their values are not even read.
		for _, name := range names {
			job.StandIns.Secrets[name] = standin.Opaque(name)
		}
		return nil
	}
	maker, err := c.maker(ctx, run, profile)
	if err != nil {
		return err
	}
	deployed, versions, err := c.deployed(ctx, job.Stack)
	if err != nil {
		return err
	}
	job.StandIns.Deployed = deployed
	if deployed != nil {
		names = append(names, config.Stack{Config: deployed.Config}.Secrets()...)
	}
	for _, name := range names {
		value, err := c.Secrets.Get(ctx, name)
		if _, unusable := errors.AsType[*secrets.Unusable](err); err != nil && !unusable {
			return err
		} else if unusable {
			// The deploy will name it. A preview can do without.
			value = name
		}
		job.StandIns.Secrets[name] = maker.Text(value)
		if was, given := versions[name]; given && was != secrets.Version(passphrase, value) {
			deployed.Rotated = name
		}
	}
	return nil
}

// deployed returns what a stack last deployed with the versions of its secrets, or else
// what Git asks of it, or nil.
func (c *Service) deployed(ctx context.Context, name string) (_ *protocol.Deployed, versions map[string]string, err error) {
	stack, err := c.Store.Stack(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, nil, err
	}
	revision := stack.Desired
	if stack.Deployed != nil {
		run, err := c.Store.Run(ctx, stack.Deployed.Run)
		if err != nil {
			return nil, nil, err
		}
		versions = run.Secrets
		// The newer of two equal commits is the one that a force push has left.
		if revision == nil || revision.Fingerprint != stack.Deployed.Fingerprint {
			revision = &run.Revision
		}
	}
	if revision == nil {
		return nil, nil, nil
	}
	target := revision.Target
	settings := target.Settings.WithInputs(target.Project, revision.Values)
	return &protocol.Deployed{Commit: revision.Commit, Dir: target.Dir, ConfigDir: target.ConfigDir, Config: settings.Config}, versions, nil
}

// StandIns decrypts secrets with the passphrase of a preview's stack, and returns their stand-ins.
func (c *Service) StandIns(ctx context.Context, caller Caller, sealed protocol.SealedSecrets) (opened protocol.OpenedSecrets, err error) {
	run, err := c.run(ctx, caller.Attempt.ID)
	if err != nil {
		return opened, err
	}
	merge := run.Revision.Merge
	if merge == nil || run.Operation != lifecycle.Preview {
		return opened, lifecycle.Refuse("only a preview of unmerged code gets stand-ins")
	}
	profile, err := c.Installation.Current().Permit(run.Revision.Use(run.Repository))
	if err != nil {
		return opened, lifecycle.Refuse("%v", err)
	}
	maker, err := c.maker(ctx, run, profile)
	if err != nil {
		return opened, err
	}
	passphrase, err := c.stackPassphrase(ctx, run, profile)
	if err != nil {
		return opened, err
	}
	inConfig, configErr := decrypt(passphrase, sealed.Config)
	inState, stateErr := decrypt(passphrase, sealed.State)
	// The caller's word for a secret's key would not do: a request can move a ciphertext
	// from one key to another.
	reveals := merge.Reveals
	if len(profile.PreviewConfig) == 0 {
		reveals = nil
	}
	maker.Replace(inConfig, inState, reveals)
	opened.Config = protocol.Opened{Locked: configErr != nil, StandIns: inConfig}
	opened.State = protocol.Opened{Locked: stateErr != nil, StandIns: inState}
	return opened, nil
}

// stackPassphrase returns the one that a deploy of the run's stack would have. A stack
// that a request adds cannot name one.
func (c *Service) stackPassphrase(ctx context.Context, run *lifecycle.Run, profile config.Profile) (string, error) {
	own, named := run.Revision.Target.Settings.Env[config.PassphraseVariable]
	switch {
	case !named || run.Revision.Merge.Way == config.Added:
		return c.Passphrase(ctx, profile)
	case own.Secret == "":
		return own.Text, nil
	default:
		return c.Secrets.Get(ctx, own.Secret)
	}
}

// decrypt returns the plaintexts by the hashes of their ciphertexts.
func decrypt(passphrase string, sealed protocol.Sealed) (map[string]string, error) {
	if len(sealed.Ciphertexts) == 0 {
		return nil, nil
	}
	key, err := keys.open(passphrase, sealed.Salt)
	if err != nil {
		return nil, err
	}
	return key.DecryptAll(sealed.Ciphertexts), nil
}

// keyring keeps keys, which are slow to derive by design. Only the right passphrase adds
// one, so it holds no more than the installation has salts.
type keyring struct{ known sync.Map }

var keys keyring

func (k *keyring) open(passphrase, salt string) (*standin.Key, error) {
	name := [2]string{passphrase, salt}
	if key, known := k.known.Load(name); known {
		return key.(*standin.Key), nil
	}
	key, err := standin.OpenKey(passphrase, salt)
	if err == nil {
		k.known.Store(name, key)
	}
	return key, err
}
