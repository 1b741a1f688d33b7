package stack

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/standin"
)

// standIns is what a preview of unmerged code has in place of the stack's secrets. The
// runner never has the passphrase: it sends the ciphertexts to the API, and encrypts the
// answers under the job's throwaway passphrase.
type standIns struct {
	key *standin.Key
	// config is the config file's secrets as they were committed.
	config protocol.Sealed
	// state is the stack's own, with stand-ins, and lock names the key that it had.
	state *pulumi.Copy
	lock  config.Lock
	// maker and dataKeys serve the stacks whose keys are in a key service; see [Stack.dataKey].
	maker    *standin.Maker
	dataKeys map[config.Lock]*standin.Key
	// blind is true if such a key could not be had.
	blind bool
	// compares is true if the stack has secrets, so that a change may be a false one.
	compares bool
	// deployed is the code to compare with, and noDeployed says why there is none.
	deployed   *source.Checkout
	noDeployed error
	// inConfig is true if the config has a stand-in, and committedToService if one of those
	// is for a value that a key service encrypts.
	inConfig, committedToService bool
	// count is how many secrets have been replaced, and planned is true once a preview has
	// got through with them.
	count   int
	planned bool
}

// previewCopy moves a preview to a copy of its state, and of the outputs that it refers to.
func (s *Stack) previewCopy(ctx context.Context) error {
	state := s.State
	copied, err := state.Copy()
	if err != nil {
		return err
	}
	s.standIns.lock = state.Lock()
	if err := errors.Join(s.useScratch(), s.replaceSecrets(ctx, copied)); err != nil {
		return err
	}
	copied.EchoInputs(s.standIns.key)
	s.standIns.state, s.standIns.compares = copied, len(copied.Ciphertexts()) > 0 || s.standIns.inConfig
	if s.standIns.compares && s.Job.Settings.Refresh {
		s.Log.Say("This preview does not refresh first, as that would read the real secrets back.")
	}
	if s.standIns.compares {
		s.fetchDeployed(ctx)
	}
	if s.Files != nil {
		if err := s.scratch.CopyTags(ctx, s.Files, s.Job.Project, s.Job.Settings.ShortName()); err != nil {
			return fmt.Errorf("reading the stack's tags: %w", err)
		}
	}
	for _, name := range state.References(s.Job.Project) {
		s.copyOutputs(ctx, name)
	}
	if s.standIns.count > 0 {
		s.Log.Say("This code is not merged, so it works on a copy of the state and config in which each secret is a stand-in.")
	}
	return s.storeCopy()
}

func (s *Stack) storeCopy() error {
	return s.standIns.state.Store(s.scratch.Scratch, s.Job.Project, s.Job.Settings.ShortName())
}

// replaceSecrets puts stand-ins into the stack's config file, and into its state if it has one.
func (s *Stack) replaceSecrets(ctx context.Context, state *pulumi.Copy) (err error) {
	s.standIns.key, err = standin.NewKey(s.Job.Passphrase)
	if err != nil {
		return err
	}
	s.standIns.maker, s.standIns.dataKeys = standin.NewMaker(rand.Text(), s.Job.Run), map[config.Lock]*standin.Key{}
	for _, given := range s.Job.Secrets {
		s.standIns.maker.Show(given)
	}
	for _, standIn := range s.Job.StandIns.Secrets {
		s.noteInConfig(standIn)
	}
	if err := s.replaceInConfig(ctx); err != nil || state == nil {
		return err
	}
	locked, err := s.replaceInState(ctx, state, s.standIns.lock)
	if locked {
		return fmt.Errorf("decrypting the state: %w", standin.ErrLocked)
	}
	return err
}

// replaceInConfig rewrites the stack's config file. One that names no key has the state's.
func (s *Stack) replaceInConfig(ctx context.Context) error {
	file, data := s.Source.ReadConfig(s.Job.Settings.ShortName())
	if file == "" {
		return nil
	}
	encrypted := config.ReadEncrypted(data)
	var ciphertexts []string
	for _, value := range encrypted.Values {
		ciphertexts = append(ciphertexts, value.Ciphertext)
	}
	plaintexts := opaque(ciphertexts, standin.Opaque)
	switch lock := cmp.Or(encrypted.Lock, s.standIns.lock); {
	case len(ciphertexts) == 0:
	case lock.Service != "":
		s.standIns.committedToService = true
		if key := s.dataKey(ctx, lock); key != nil {
			plaintexts = key.DecryptAll(ciphertexts)
			s.standIns.maker.Replace(plaintexts, nil, s.Job.Merge.Reveals)
		}
	case lock.Salt != "":
		s.standIns.config = protocol.Sealed{Salt: lock.Salt, Ciphertexts: ciphertexts}
		answer, err := s.askStandIns(ctx, protocol.Sealed{})
		switch {
		case err != nil:
			return err
		case !answer.Config.Locked:
			plaintexts = answer.Config.StandIns
		case s.Job.Merge.Way != config.Added:
			// A stack that the request adds may have a passphrase that it cannot name yet.
			return fmt.Errorf("decrypting %s: %w", file, standin.ErrLocked)
		}
	}
	for _, standIn := range plaintexts {
		s.noteInConfig(standIn)
	}
	data, err := config.Reencrypted(file, data, s.standIns.key.Salt, s.encryptStandIns(ciphertexts, plaintexts))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(s.Source.Root, file), data, 0o600)
}

func (s *Stack) noteInConfig(standIn string) {
	s.standIns.inConfig = true
	if standin.HasBoolean(standIn) {
		s.Warn("each secret boolean in the config is false in this preview, so what depends on one may show a false change or hide a real one; " +
			"keep such a flag out of the secret, or have the operator list its key under previewConfig")
	}
}

// replaceInState reports whether the state is locked with another passphrase, in which
// case it is left as it is.
func (s *Stack) replaceInState(ctx context.Context, state *pulumi.Copy, lock config.Lock) (locked bool, err error) {
	ciphertexts := state.Ciphertexts()
	plaintexts := opaque(ciphertexts, func(ciphertext string) string { return strconv.Quote(standin.Opaque(ciphertext)) })
	if lock.Service != "" && len(ciphertexts) > 0 {
		if key := s.dataKey(ctx, lock); key != nil {
			plaintexts = key.DecryptAll(ciphertexts)
			s.standIns.maker.Replace(nil, plaintexts, nil)
		}
	}
	if salt := lock.Salt; salt != "" {
		for _, batch := range batches(ciphertexts, protocol.MaxSealed) {
			answer, err := s.askStandIns(ctx, protocol.Sealed{Salt: salt, Ciphertexts: batch})
			if err != nil || answer.State.Locked {
				return answer.State.Locked, err
			}
			maps.Copy(plaintexts, answer.State.StandIns)
		}
	}
	state.Reencrypt(s.standIns.key.Salt, s.encryptStandIns(ciphertexts, plaintexts))
	return false, nil
}

// encryptStandIns returns the ciphertext that takes the place of each one that has a stand-in.
func (s *Stack) encryptStandIns(ciphertexts []string, plaintexts map[string]string) map[string]string {
	replacements := map[string]string{}
	for _, ciphertext := range ciphertexts {
		if plaintext, found := plaintexts[standin.Hash(ciphertext)]; found {
			replacements[ciphertext] = s.standIns.key.Encrypt(plaintext)
		}
	}
	s.standIns.count += len(replacements)
	return replacements
}

func (s *Stack) standInRemedy() string {
	profile := s.Job.Settings.Profile
	if s.standIns.blind {
		return fmt.Sprintf("This code is not merged, and its role cannot use the stack's key, so each secret is a text such as %s1a2b..., whatever its type. "+
			"If that is the cause, the operator can grant the key to the preview role of profile %s; a key outside AWS KMS also needs `previewConfig: all`.", standin.Prefix, profile)
	}
	return fmt.Sprintf("This code is not merged, so each of its secrets is a stand-in, such as %s1a2b.... If a provider needs a real one to preview, "+
		"the operator can list that config key under previewConfig of profile %s, or set `previewConfig: all`.", standin.Prefix, profile)
}
