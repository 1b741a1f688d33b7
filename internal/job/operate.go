package job

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// write runs a writing operation, once stackrun knows that it is about to.
func (r *runner) write(ctx context.Context, stop context.CancelCauseFunc, state pulumi.State, step string, operation func() error) error {
	saved, err := r.saveRestorePoint(ctx, state)
	if err != nil {
		return err
	}
	directive, err := r.api.progress(ctx, lifecycle.Progress{Step: step, Phase: lifecycle.PhaseApply, Writing: true, Checked: true, Saved: saved})
	switch {
	case protocol.Refused(err):
		stop(errRevoked)
	case directive.Cancel:
		stop(errCancelled)
	}
	if err := errors.Join(err, context.Cause(ctx)); err != nil {
		return err
	}
	r.log.say("%s", step)
	r.reads.enter(lifecycle.PhaseApply)
	err = operation()

	// Even a run that failed or was cancelled may have changed the state.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	after, readErr := r.workspace.State(ctx)
	if readErr == nil {
		r.addApplied(state, &after)
		readErr = r.noteState(ctx, after, err == nil)
	}
	r.addApplied(state, nil)
	if readErr != nil && err == nil {
		r.log.say("The state that the run has left could not be read: %v", readErr)
	}
	return err
}

// noteState notes what the attempt has left.
func (r *runner) noteState(ctx context.Context, state pulumi.State, succeeded bool) (err error) {
	replaced := succeeded && lifecycle.KindOf(r.job.Operation, r.job.Purpose).Deploys
	if err := r.noteSecrets(ctx, state, replaced); err != nil {
		r.warn("the secrets that the state holds in the clear could not be noted, so a later run may not mask them: %v", err)
	}
	r.outputs, r.result.After = fitOutputs(r.redactor.JSON(state.Outputs())), state.Digest()
	if r.earlier.unknown && !replaced {
		r.outputs = nil
	}
	nodes := state.Graph()
	for i, node := range nodes {
		nodes[i].URN, nodes[i].ID = r.redactor.String(node.URN), r.redactor.String(node.ID)
	}
	r.resources, _ = json.Marshal(nodes)
	r.result.References = state.References(r.job.Project)
	r.result.References = r.result.References[:min(len(r.result.References), 20)]
	if succeeded {
		r.result.OutputsDigest, err = r.workspace.DigestOutputs(ctx, state, r.job.Passphrase)
	}
	return err
}

// refreshes reports whether the cloud is read before the plan is made.
func (r *runner) refreshes() bool { return r.job.Settings.Refresh || r.job.Purpose == lifecycle.Revert }

// missesSecrets reports whether a deploy has secrets that this run lacks, other than
// those in config. What it took from them is in the state as plain text, and nothing
// here can tell that from other text.
func (r *runner) missesSecrets() bool {
	unencrypted := r.job.Settings
	unencrypted.Config = nil
	return slices.ContainsFunc(r.job.Withheld, unencrypted.Uses) || (r.job.Merge != nil && len(r.setup().Hooks[config.BeforeApply]) > 0)
}

func (r *runner) flags() pulumi.Flags {
	return pulumi.Flags{
		Parallel: r.job.Settings.Parallel, Refresh: r.refreshes(), Options: r.job.Options, Packs: r.packs,
		HideOld: r.missesSecrets() || r.earlier.unknown || r.missesNote(),
		Message: fmt.Sprintf("stackrun run %s at %s", r.job.Run, r.job.Commit),
	}
}

func (r *runner) operate(ctx context.Context, flags pulumi.Flags) error {
	report, err := r.workspace.Run(ctx, r.job.Operation, flags)
	if r.job.Operation == lifecycle.Drift {
		report.Diff = report.Diff.Ignoring(r.job.DriftIgnore)
		report.Counts = report.Counts.Only(report.Diff)
	}
	if r.job.Operation == lifecycle.Drift || r.job.Operation == lifecycle.Refresh {
		r.result.Drift = report.Diff.Ignoring(r.job.DriftIgnore).Drifts()
	}
	r.report = &report
	return err
}

// encodeDiff gives up the properties of a diff that is too large to store, since
// the list of resources is what matters most.
func encodeDiff(diff change.Diff) []byte {
	encoded, _ := json.Marshal(diff)
	if len(encoded) > protocol.MaxArtifactSize {
		diff.Resources = slices.Clone(diff.Resources)
		for i := range diff.Resources {
			diff.Resources[i].Properties = nil
		}
		encoded, _ = json.Marshal(diff)
	}
	return encoded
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
		excess, outputs[name] = excess-len(outputs[name])+len(note), note
	}
	encoded, _ = json.Marshal(outputs)
	return encoded
}
