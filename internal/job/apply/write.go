package apply

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/recovery"
	"github.com/stackrun/stackrun/internal/job/stack"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Writer makes the writes of one attempt.
type Writer struct {
	*attempt.Attempt
	// kept is the attempt's restore point, which no later write may replace.
	kept lifecycle.Kept
	// recalled is true once the findings have what earlier attempts changed.
	recalled bool
}

// Write runs an operation that writes the state, and notes what it leaves.
func (w *Writer) Write(ctx context.Context, s *stack.Stack, step string, operation func() error) error {
	if !w.kept.Saved {
		var err error
		if w.kept, err = recovery.SaveRestorePoint(ctx, s.Workspace, s.State); err != nil {
			return err
		}
	}
	if err := w.BeginWrite(ctx, step, w.kept); err != nil {
		return err
	}
	err := operation()

	// Even a run that failed or was cancelled may have changed the state.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	if readErr := w.noteState(ctx, s, step, err == nil); readErr != nil && err == nil {
		w.Log.Say("The state that the run has left could not be read: %v", readErr)
	}
	return err
}

func (w *Writer) noteState(ctx context.Context, s *stack.Stack, step string, succeeded bool) (err error) {
	if err := s.Reload(ctx); err != nil {
		return err
	}
	found, state := w.Found, s.State
	replaced := succeeded && w.Kind().Deploys && step != clearing && len(w.Job.Options.Targets) == 0
	if err := s.NoteSecrets(ctx, replaced); err != nil {
		w.Warn("the secrets that the state holds in the clear could not be noted, so a later run may not mask them: %v", err)
	}
	found.After = state.Digest()
	found.OutputValues = fitOutputs(w.Redactor.JSON(state.Outputs()))
	if s.MayHoldEarlierSecrets() && !replaced {
		found.OutputValues = nil
	}
	w.noteResources(ctx, s, replaced)
	references := state.References(w.Job.Project)
	found.References = references[:min(len(references), 20)]
	if succeeded {
		found.OutputsDigest, err = s.Pulumi.DigestOutputs(ctx, state, w.Job.Passphrase)
	}
	return err
}

// noteResources takes the inventory and the graph. Without the state's secrets, the graph has no IDs.
func (w *Writer) noteResources(ctx context.Context, s *stack.Stack, replaced bool) {
	taken, err := s.TakeInventory(ctx, replaced)
	nodes := taken.Nodes()
	if err != nil {
		w.Log.Say("No inventory is stored, as the stack's secrets could not be read to mask them: %v", err)
		nodes = s.State.Graph()
		for i, node := range nodes {
			nodes[i].URN, nodes[i].ID = w.Redactor.String(node.URN), ""
		}
	}
	w.Found.Resources, _ = json.Marshal(nodes)
}

// fitOutputs gives up the largest outputs until the others can be stored.
func fitOutputs(encoded json.RawMessage) json.RawMessage {
	var outputs map[string]json.RawMessage
	if len(encoded) <= protocol.MaxArtifactSize || json.Unmarshal(encoded, &outputs) != nil {
		return encoded
	}
	excess := len(encoded) - protocol.MaxArtifactSize
	largestFirst := func(a, b string) int { return cmp.Or(len(outputs[b])-len(outputs[a]), cmp.Compare(a, b)) }
	for _, name := range slices.SortedFunc(maps.Keys(outputs), largestFirst) {
		if excess <= 0 {
			break
		}
		note := fmt.Appendf(nil, `"[too large: %d bytes]"`, len(outputs[name]))
		excess -= len(outputs[name]) - len(note)
		outputs[name] = note
	}
	encoded, _ = json.Marshal(outputs)
	return encoded
}
