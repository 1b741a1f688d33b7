package stack

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/redact"
)

// A program can put a secret into its state in the clear: one from a variable, a file or a
// hook, or one from config that it reads as a plain value. Pull requests, and all runs once
// the secret has changed, are not given the value that diffs, outputs and errors would show.
// So each writer notes beside the state which of its texts are secrets. The
// note holds nothing that the state and its backups do not.

// maxEarlier bounds the noted secrets that the state no longer has, but a restore may bring back.
const maxEarlier = 100

// masks is what an attempt knows of them.
type masks struct {
	texts []string
	// unknown is true if a secret has changed and there is no note. Old values are then hidden.
	unknown bool
	// committed are the secrets of the stack's config file, if the attempt writes.
	committed func() []string
}

// hidesOld reports whether the state may hold, in the clear, a secret that this run cannot mask.
func (s *Stack) hidesOld() bool {
	unencrypted := s.Job.Settings
	unencrypted.Config, unencrypted.Setup.Kubernetes = nil, config.Kubernetes{}
	// A request goes without a deploy's variables and files, and without what its hooks export.
	withheld := slices.ContainsFunc(s.Job.Withheld, unencrypted.Uses) || (s.Job.Merge != nil && len(s.Setup.Hooks[config.BeforeApply]) > 0)
	unnoted := s.standIns.inConfig && (s.masks.texts == nil || s.standIns.committedToService)
	return withheld || unnoted || s.masks.unknown
}

// MayHoldEarlierSecrets reports whether the state can have one that nothing masks.
func (s *Stack) MayHoldEarlierSecrets() bool { return s.masks.unknown }

// openCommitted begins to decrypt the config file's secrets, since deriving their key takes a while.
func (s *Stack) openCommitted() func() []string {
	_, data := s.Source.ReadConfig(s.Job.Settings.ShortName())
	file := config.ReadEncrypted(data)
	salt := cmp.Or(file.Lock, s.State.Lock()).Salt
	if len(file.Values) == 0 || salt == "" {
		return func() []string { return nil }
	}
	open := s.key(salt)
	return func() (secrets []string) {
		key, err := open()
		for i := 0; err == nil && i < len(file.Values); i++ {
			plaintext, _ := key.Decrypt(file.Values[i].Ciphertext)
			secrets = append(secrets, plaintext)
		}
		return secrets
	}
}

func (s *Stack) recallMasks(ctx context.Context) {
	var note []byte
	if s.Files != nil && !s.Job.Scratch {
		note, _ = s.Files.Masks(ctx)
	}
	s.masks.unknown = json.Unmarshal(note, &s.masks.texts) != nil && s.Job.Rotated
	s.Redactor.Add(s.masks.texts...)
	if s.Files != nil && s.Job.Operation.Writes() {
		s.masks.committed = s.openCommitted()
	}
	if salt := s.State.Lock().Salt; salt != "" && s.Job.Operation.Writes() && s.State.HasSecrets() {
		// For the inventory.
		s.key(salt)
	}
}

// NoteSecrets updates the note after a write. replaced is true if the program has just run
// to its end, so that the state holds what it makes of today's secrets.
func (s *Stack) NoteSecrets(ctx context.Context, replaced bool) error {
	if s.masks.committed == nil || (s.masks.unknown && !replaced) {
		return nil
	}
	current := slices.AppendSeq(slices.Concat(s.Exported, s.masks.committed()), maps.Values(s.Job.Secrets))
	// An empty note says that the hooks export none.
	if len(current) == 0 && (!replaced || !s.mayExport()) {
		return nil
	}
	texts := s.State.Texts()
	note := append([]string{}, redact.Found(texts, slices.Concat(current, s.masks.texts)...)...)
	gone := slices.DeleteFunc(slices.Clone(s.masks.texts), func(text string) bool { return slices.Contains(note, text) })
	note = append(note, gone[:min(len(gone), maxEarlier)]...)
	if s.masks.texts != nil && slices.Equal(note, s.masks.texts) {
		return nil
	}
	s.masks.texts = note
	s.Redactor.Add(note...)
	encoded, _ := json.Marshal(note)
	return s.Files.SaveMasks(ctx, encoded)
}
