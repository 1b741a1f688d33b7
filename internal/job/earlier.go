package job

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/redact"
)

// A program can put a secret from a variable, a file or a hook into its state in the clear.
// Once that secret has changed, no run is given the value that diffs, outputs and errors
// would show. So each writer notes beside the state which of its texts are secrets. The
// note holds nothing that the state and its backups do not.

// maxEarlier bounds the noted secrets that the state no longer has, but a restore may bring back.
const maxEarlier = 100

// earlierSecrets is what an attempt knows of them.
type earlierSecrets struct {
	texts []string
	// unknown is true if a secret has changed and there is no note. Old values are then hidden.
	unknown bool
}

func (r *runner) recallSecrets(ctx context.Context) {
	var note []byte
	if r.files != nil && !r.job.Scratch {
		note, _ = r.files.Masks(ctx)
	}
	r.earlier.unknown = json.Unmarshal(note, &r.earlier.texts) != nil && r.job.Rotated
	r.redactor.Add(r.earlier.texts...)
}

// noteSecrets updates the note after a write. replaced is true if the program has just run
// to its end, so that the state holds what it makes of today's secrets.
func (r *runner) noteSecrets(ctx context.Context, state pulumi.State, replaced bool) error {
	current := slices.AppendSeq(slices.Clone(r.exported), maps.Values(r.job.Secrets))
	if r.files == nil || len(current) == 0 || (r.earlier.unknown && !replaced) {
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
	encoded, _ := json.Marshal(note)
	return r.files.SaveMasks(ctx, encoded)
}
