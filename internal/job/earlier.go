package job

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/redact"
	"github.com/stackrun/stackrun/internal/standin"
)

// A program can put a secret into its state in the clear: one from a variable, a file or a
// hook, or one from config that it reads as a plain value. Pull requests, and all runs once
// the secret has changed, are not given the value that diffs, outputs and errors would show.
// So each writer notes beside the state which of its texts are secrets. The
// note holds nothing that the state and its backups do not.

// maxEarlier bounds the noted secrets that the state no longer has, but a restore may bring back.
const maxEarlier = 100

// earlierSecrets is what an attempt knows of them.
type earlierSecrets struct {
	texts []string
	// unknown is true if a secret has changed and there is no note. Old values are then hidden.
	unknown bool
	// committed are the secrets of the stack's config file, if the attempt writes.
	committed func() []string
}

// missesNote reports whether a preview has stand-ins for config whose real values no note covers.
func (r *runner) missesNote() bool {
	return r.standIns.inConfig && (r.earlier.texts == nil || r.standIns.committedToService)
}

// openCommitted begins to decrypt the config file's secrets, since deriving their key takes a while.
func (r *runner) openCommitted(state pulumi.State) func() []string {
	_, data := r.readConfig(r.job.Settings.ShortName())
	file, passphrase := config.ReadEncrypted(data), r.getenv(config.PassphraseVariable)
	open := sync.OnceValue(func() (secrets []string) {
		salt := cmp.Or(file.Lock, state.Lock()).Salt
		if len(file.Values) == 0 || salt == "" {
			return nil
		}
		key, err := standin.OpenKey(passphrase, salt)
		for i := 0; err == nil && i < len(file.Values); i++ {
			plaintext, _ := key.Decrypt(file.Values[i].Ciphertext)
			secrets = append(secrets, plaintext)
		}
		return secrets
	})
	go open()
	return open
}

func (r *runner) recallSecrets(ctx context.Context, state pulumi.State) {
	var note []byte
	if r.files != nil && !r.job.Scratch {
		note, _ = r.files.Masks(ctx)
	}
	r.earlier.unknown = json.Unmarshal(note, &r.earlier.texts) != nil && r.job.Rotated
	r.redactor.Add(r.earlier.texts...)
	if r.files != nil && r.job.Operation.Writes() {
		r.earlier.committed = r.openCommitted(state)
	}
}

// noteSecrets updates the note after a write. replaced is true if the program has just run
// to its end, so that the state holds what it makes of today's secrets.
func (r *runner) noteSecrets(ctx context.Context, state pulumi.State, replaced bool) error {
	if r.earlier.committed == nil || (r.earlier.unknown && !replaced) {
		return nil
	}
	current := slices.AppendSeq(slices.Concat(r.exported, r.earlier.committed()), maps.Values(r.job.Secrets))
	if len(current) == 0 {
		return nil
	}
	texts := state.Texts()
	note := append([]string{}, redact.Found(texts, slices.Concat(current, r.earlier.texts)...)...)
	gone := slices.DeleteFunc(slices.Clone(r.earlier.texts), func(text string) bool { return slices.Contains(note, text) })
	note = append(note, gone[:min(len(gone), maxEarlier)]...)
	if r.earlier.texts != nil && slices.Equal(note, r.earlier.texts) {
		return nil
	}
	r.earlier.texts = note
	r.redactor.Add(note...)
	encoded, _ := json.Marshal(note)
	return r.files.SaveMasks(ctx, encoded)
}
