package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/standin"
)

// standIns is what a preview of unmerged code has in place of the stack's secrets. The
// runner never sees those: it sends their ciphertexts to the API, and encrypts the
// answers under the job's throwaway passphrase.
type standIns struct {
	key *standin.Key
	// config is the config file's secrets as they were committed.
	config protocol.Sealed
	// state is the stack's own, with stand-ins, and salt the one that it had.
	state *pulumi.Copy
	salt  string
	// compares is true if the state has secrets, so that previews have to save a plan, which
	// alone shows their new values. noDeployed says why there is no deployed code to compare with.
	compares   bool
	noDeployed error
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
	if err := errors.Join(r.useScratch(), r.replaceSecrets(ctx, copied)); err != nil {
		return err
	}
	r.standIns.state, r.standIns.compares = copied, len(copied.Ciphertexts()) > 0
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
	if state != nil {
		r.standIns.salt = state.Salt()
	}
	if err := r.replaceInConfig(ctx, r.standIns.salt); err != nil || state == nil {
		return err
	}
	locked, err := r.replaceInState(ctx, state)
	if locked {
		return fmt.Errorf("decrypting the state: %w", standin.ErrLocked)
	}
	return err
}

// replaceInConfig rewrites the stack's config file. One that names no key has the state's.
func (r *runner) replaceInConfig(ctx context.Context, stateSalt string) error {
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
	if salt := cmp.Or(encrypted.Salt, stateSalt); salt != "" && !encrypted.Foreign && len(ciphertexts) > 0 {
		r.standIns.config = protocol.Sealed{Salt: salt, Ciphertexts: ciphertexts}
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
	data, err := config.Reencrypted(file, data, r.standIns.key.Salt, r.encryptStandIns(ciphertexts, plaintexts))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.checkoutDir(), file), data, 0o600)
}

// replaceInState reports whether the state is locked with another passphrase, in which
// case it is left as it is.
func (r *runner) replaceInState(ctx context.Context, state *pulumi.Copy) (locked bool, err error) {
	ciphertexts := state.Ciphertexts()
	// A key service is never asked, so that no process here can have held what it opens.
	plaintexts := opaque(ciphertexts, func(ciphertext string) string { return strconv.Quote(standin.Opaque(ciphertext)) })
	if salt := state.Salt(); salt != "" {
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
	return fmt.Sprintf("This code is not merged, so each secret in its config and state is a stand-in, such as %s1a2b.... If a provider needs a real one to preview, "+
		"the operator can list that config key under previewConfig of profile %s, or set `previewConfig: all`.", standin.Prefix, r.job.Settings.Profile)
}
