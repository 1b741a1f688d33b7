package recovery

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// A restore point is a copy of the state beside it, under the attempt's ID. Pulumi's service
// keeps every version of a state, so there it is the number of one.

// SaveRestorePoint keeps the state from before the attempt writes. A stack that has never
// been written may have none to keep.
func SaveRestorePoint(ctx context.Context, w *workspace.Workspace, state pulumi.State) (kept lifecycle.Kept, err error) {
	switch {
	case state.Exported == nil:
		return kept, nil
	case w.Files != nil:
		err = w.Files.SaveRestorePoint(ctx, w.API.Attempt, state.Exported)
		return lifecycle.Kept{Saved: err == nil}, err
	}
	version, err := w.Pulumi.StateVersion(ctx)
	if err == nil && version > 0 {
		// A hook or a person may have written another since the attempt read the state.
		state, err = w.Pulumi.StateAt(ctx, version)
	}
	if err != nil {
		return kept, fmt.Errorf("finding the state's version, which is the restore point: %w", err)
	}
	if version > 0 {
		kept = lifecycle.Kept{Saved: true, ServiceVersion: lifecycle.ServiceVersion{Version: version, VersionDigest: state.Digest()}}
	}
	return kept, nil
}

// RestorePoint returns the state that an attempt has kept.
func RestorePoint(ctx context.Context, w *workspace.Workspace, attempt string, on lifecycle.ServiceVersion) (pulumi.State, error) {
	switch {
	case w.Files == nil && on.Version == 0:
		return pulumi.State{}, errors.New("that run has no restore point on Pulumi's service, and a stack's first run saves none; choose another run")
	case w.Files == nil:
		return stateOnService(ctx, w, on)
	}
	exported, err := w.Files.RestorePoint(ctx, attempt)
	if err != nil {
		return pulumi.State{}, err
	}
	return pulumi.ParseState(exported)
}

var errCreatedAgain = errors.New("the stack has been removed from Pulumi's service and created again since that run, and its earlier versions are gone; choose a later run")

// stateOnService returns a version of the state, if that is still the one that was kept.
func stateOnService(ctx context.Context, w *workspace.Workspace, kept lifecycle.ServiceVersion) (pulumi.State, error) {
	latest, err := w.Pulumi.StateVersion(ctx)
	if err != nil || latest < kept.Version {
		return pulumi.State{}, cmp.Or(err, errCreatedAgain)
	}
	state, err := w.Pulumi.StateAt(ctx, kept.Version)
	if err != nil || state.Digest() != kept.VersionDigest {
		return pulumi.State{}, cmp.Or(err, errCreatedAgain)
	}
	return state, nil
}
