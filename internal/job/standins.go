package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/config"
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
	// maker and dataKeys serve the stacks whose keys are in a key service; see [runner.dataKey].
	maker    *standin.Maker
	dataKeys map[config.Lock]*standin.Key
	// blind is true if such a key could not be had.
	blind bool
	// compares is true if the stack has secrets, so that a change may be a false one.
	// noDeployed says why there is no deployed code to compare with.
	compares   bool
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
func (r *runner) previewCopy(ctx context.Context, state pulumi.State) error {
	copied, err := state.Copy()
	if err != nil {
		return err
	}
	r.standIns.lock = state.Lock()
	if err := errors.Join(r.useScratch(), r.replaceSecrets(ctx, copied)); err != nil {
		return err
	}
	copied.EchoInputs(r.standIns.key)
	r.standIns.state, r.standIns.compares = copied, len(copied.Ciphertexts()) > 0 || r.standIns.inConfig
	if r.standIns.compares && r.job.Settings.Refresh {
		r.log.say("This preview does not refresh first, as that would read the real secrets back.")
		r.job.Settings.Refresh = false
	}
	if r.standIns.compares {
		r.fetchDeployed(ctx)
	}
	if r.files != nil {
		if err := r.scratch.CopyTags(ctx, r.files, r.job.Project, r.job.Settings.ShortName()); err != nil {
			return fmt.Errorf("reading the stack's tags: %w", err)
		}
	}
	for _, name := range state.References(r.job.Project) {
		r.copyOutputs(ctx, name)
	}
	if r.standIns.count > 0 {
		r.log.say("This code is not merged, so it works on a copy of the state and config in which each secret is a stand-in.")
	}
	return r.storeCopy()
}

func (r *runner) storeCopy() error {
	return r.standIns.state.Store(r.scratch.Scratch, r.job.Project, r.job.Settings.ShortName())
}

// replaceSecrets puts stand-ins into the stack's config file, and into its state if it has one.
func (r *runner) replaceSecrets(ctx context.Context, state *pulumi.Copy) (err error) {
	if r.standIns.key, err = standin.NewKey(r.job.Passphrase); err != nil {
		return err
	}
	r.standIns.maker, r.standIns.dataKeys = standin.NewMaker(rand.Text(), r.job.Run), map[config.Lock]*standin.Key{}
	for _, given := range r.job.Secrets {
		r.standIns.maker.Show(given)
	}
	for _, standIn := range r.job.StandIns.Secrets {
		r.noteInConfig(standIn)
	}
	if err := r.replaceInConfig(ctx); err != nil || state == nil {
		return err
	}
	locked, err := r.replaceInState(ctx, state, r.standIns.lock)
	if locked {
		return fmt.Errorf("decrypting the state: %w", standin.ErrLocked)
	}
	return err
}

// replaceInConfig rewrites the stack's config file. One that names no key has the state's.
func (r *runner) replaceInConfig(ctx context.Context) error {
	file, data := r.readConfig(r.job.Settings.ShortName())
	if file == "" {
		return nil
	}
	encrypted := config.ReadEncrypted(data)
	var ciphertexts []string
	for _, value := range encrypted.Values {
		ciphertexts = append(ciphertexts, value.Ciphertext)
	}
	plaintexts := opaque(ciphertexts, standin.Opaque)
	switch lock := cmp.Or(encrypted.Lock, r.standIns.lock); {
	case len(ciphertexts) == 0:
	case lock.Service != "":
		r.standIns.committedToService = true
		if key := r.dataKey(ctx, lock); key != nil {
			plaintexts = key.DecryptAll(ciphertexts)
			r.standIns.maker.Replace(plaintexts, nil, r.job.Merge.Reveals)
		}
	case lock.Salt != "":
		r.standIns.config = protocol.Sealed{Salt: lock.Salt, Ciphertexts: ciphertexts}
		answer, err := r.askStandIns(ctx, protocol.Sealed{})
		switch {
		case err != nil:
			return err
		case !answer.Config.Locked:
			plaintexts = answer.Config.StandIns
		case r.job.Merge.Way != config.Added:
			// A stack that the request adds may have a passphrase that it cannot name yet.
			return fmt.Errorf("decrypting %s: %w", file, standin.ErrLocked)
		}
	}
	for _, standIn := range plaintexts {
		r.noteInConfig(standIn)
	}
	data, err := config.Reencrypted(file, data, r.standIns.key.Salt, r.encryptStandIns(ciphertexts, plaintexts))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.checkoutDir(), file), data, 0o600)
}

func (r *runner) noteInConfig(standIn string) {
	r.standIns.inConfig = true
	if standin.HasBoolean(standIn) {
		r.warn("each secret boolean in the config is false in this preview, so what depends on one may show a false change or hide a real one; " +
			"keep such a flag out of the secret, or have the operator list its key under previewConfig")
	}
}

// dataKey returns the key of secrets that a key service encrypts, or nil. The API has no
// right to such a key. If the task's role has, so has the request's code, and nothing is
// given away by using it to make stand-ins of the right shapes.
func (r *runner) dataKey(ctx context.Context, lock config.Lock) *standin.Key {
	if key, asked := r.standIns.dataKeys[lock]; asked {
		return key
	}
	var key *standin.Key
	data, err := base64.StdEncoding.DecodeString(lock.EncryptedKey)
	if err == nil {
		data, err = backend.DataKey(ctx, lock.Service, data, r.env)
	}
	if err == nil {
		key, err = standin.DataKey(data)
	}
	if err != nil {
		r.log.say("The key of some secrets cannot be had, so each of their stand-ins is a text: %v", err)
	}
	r.standIns.dataKeys[lock], r.standIns.blind = key, r.standIns.blind || err != nil
	return key
}

// replaceInState reports whether the state is locked with another passphrase, in which
// case it is left as it is.
func (r *runner) replaceInState(ctx context.Context, state *pulumi.Copy, lock config.Lock) (locked bool, err error) {
	ciphertexts := state.Ciphertexts()
	plaintexts := opaque(ciphertexts, func(ciphertext string) string { return strconv.Quote(standin.Opaque(ciphertext)) })
	if lock.Service != "" && len(ciphertexts) > 0 {
		if key := r.dataKey(ctx, lock); key != nil {
			plaintexts = key.DecryptAll(ciphertexts)
			r.standIns.maker.Replace(nil, plaintexts, nil)
		}
	}
	if salt := lock.Salt; salt != "" {
		for _, batch := range batches(ciphertexts, protocol.MaxSealed) {
			answer, err := r.askStandIns(ctx, protocol.Sealed{Salt: salt, Ciphertexts: batch})
			if err != nil || answer.State.Locked {
				return answer.State.Locked, err
			}
			for hash, plaintext := range answer.State.StandIns {
				plaintexts[hash] = plaintext
			}
		}
	}
	state.Reencrypt(r.standIns.key.Salt, r.encryptStandIns(ciphertexts, plaintexts))
	return false, nil
}

// opaque returns stand-ins that are made without decrypting, by the hashes of their ciphertexts.
func opaque(ciphertexts []string, standIn func(string) string) map[string]string {
	plaintexts := map[string]string{}
	for _, ciphertext := range ciphertexts {
		plaintexts[standin.Hash(ciphertext)] = standIn(ciphertext)
	}
	return plaintexts
}

// batches divides ciphertexts among requests, and leaves out any that none could hold.
func batches(ciphertexts []string, limit int) (all [][]string) {
	size := limit
	for _, ciphertext := range ciphertexts {
		// Counting each as no less than this keeps a request's list short too.
		length := max(len(ciphertext), limit/5000)
		if length > limit {
			continue
		}
		if size += length; size > limit {
			all, size = append(all, nil), length
		}
		all[len(all)-1] = append(all[len(all)-1], ciphertext)
	}
	return all
}

func (r *runner) askStandIns(ctx context.Context, state protocol.Sealed) (protocol.OpenedSecrets, error) {
	answer, err := retry(ctx, func() (protocol.OpenedSecrets, error) {
		return post[protocol.OpenedSecrets](ctx, r.api, "stand-ins", protocol.SealedSecrets{Config: r.standIns.config, State: state})
	})
	if err != nil {
		return answer, fmt.Errorf("getting stand-ins for the stack's secrets: %w", err)
	}
	return answer, nil
}

// encryptStandIns returns the ciphertext that takes the place of each one that has a stand-in.
func (r *runner) encryptStandIns(ciphertexts []string, plaintexts map[string]string) map[string]string {
	replacements := map[string]string{}
	for _, ciphertext := range ciphertexts {
		if plaintext, found := plaintexts[standin.Hash(ciphertext)]; found {
			replacements[ciphertext] = r.standIns.key.Encrypt(plaintext)
		}
	}
	r.standIns.count += len(replacements)
	return replacements
}

func (r *runner) standInRemedy() string {
	profile := r.job.Settings.Profile
	if r.standIns.blind {
		return fmt.Sprintf("This code is not merged, and its role cannot use the stack's key, so each secret is a text such as %s1a2b..., whatever its type. "+
			"If that is the cause, the operator can grant the key to the preview role of profile %s; a key outside AWS KMS also needs `previewConfig: all`.", standin.Prefix, profile)
	}
	return fmt.Sprintf("This code is not merged, so each of its secrets is a stand-in, such as %s1a2b.... If a provider needs a real one to preview, "+
		"the operator can list that config key under previewConfig of profile %s, or set `previewConfig: all`.", standin.Prefix, profile)
}
