package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// locked is how Pulumi says that another update has the stack: on a bucket, and on its service.
var locked = regexp.MustCompile(`the stack is currently locked|Another update is currently in progress`)

// conclude turns the error that ended an attempt, or none, into its result.
func conclude(ctx context.Context, a *attempt.Attempt, err error) lifecycle.Result {
	result := a.Found.Result
	exit, early := errors.AsType[*attempt.EarlyExit](err)
	_, held := errors.AsType[*backend.LockedError](err)
	switch cause := context.Cause(ctx); {
	case err == nil:
		result.Verdict = lifecycle.VerdictSucceeded
	case early:
		result.Verdict, result.Message, result.Digest = exit.Verdict, exit.Reason, exit.Digest
		result.Unsettled = append(result.Unsettled, exit.Creates...)
	case pulumi.Died(err):
		result.Verdict, result.Message = lifecycle.VerdictCrashed, err.Error()
	case cause == nil && (held || locked.MatchString(pulumi.Unmasked(err))):
		result.Verdict, result.Message = lifecycle.VerdictLocked, err.Error()
	case errors.Is(cause, attempt.ErrTimedOut):
		result.Verdict = lifecycle.VerdictFailed
		result.Message = fmt.Sprintf("timed out after %s; what was in flight finished first. Raise timeout in stackrun.yaml, then %s", a.Job.Settings.Timeout, a.Job.Again)
	case errors.Is(cause, attempt.ErrCancelled):
		result.Verdict = lifecycle.VerdictCancelled
	case cause != nil:
		result.Verdict, result.Message = lifecycle.VerdictInterrupted, cause.Error()
	default:
		result.Verdict, result.Message = lifecycle.VerdictFailed, explained(a, err)
	}
	if shown := a.Found.Shown(result.Verdict); shown != nil {
		result.Changes = shown.Counts
		result.Total = shown == a.Found.Applied
		// A restore does exactly what it has listed.
		result.Previewed = !result.Total && a.Job.Operation != lifecycle.Mend
	}
	result.Message = lifecycle.Clip(a.Redactor.String(result.Message), 4000)
	result.Warnings = result.Warnings[:min(len(result.Warnings), 5)]
	result.Unsettled = result.Unsettled[:min(len(result.Unsettled), lifecycle.MaxCreates)]
	return result
}

// deliver stores the artifacts and sends the result, once the attempt's processes are gone.
func (r *runner) deliver(result lifecycle.Result) error {
	patience := attempt.Patience
	if r.applying {
		// Nothing else knows what has been changed, so it waits for as long as stackrun lets the task live.
		patience = r.Job.Settings.Timeout + time.Hour
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if _, err := r.API.Progress(ctx, lifecycle.Progress{Phase: lifecycle.PhaseFinish}); err != nil {
		return fmt.Errorf("reporting the result: %w", err)
	}
	r.trail.Unlock(ctx, &result)
	r.storeArtifacts(ctx, &result)
	r.Log.Say("%s", closingLine(result))
	r.Log.Close(ctx)
	slog.Info("runner finished", "verdict", result.Verdict)
	return r.API.Finish(ctx, result)
}

// storeArtifacts uploads them side by side, and notes in the result which are there.
func (r *runner) storeArtifacts(ctx context.Context, result *lifecycle.Result) {
	var uploads sync.WaitGroup
	var detailed bool
	store := func(kind protocol.ArtifactKind, data []byte, stored *bool) {
		if data != nil {
			uploads.Go(func() { *stored = r.Store(ctx, kind, data) })
		}
	}
	if report := r.Found.Shown(result.Verdict); report != nil {
		store(protocol.ArtifactDiff, attempt.EncodeDiff(report.Diff), &result.Diff)
	}
	store(protocol.ArtifactOutputs, r.Found.OutputValues, &result.Outputs)
	store(protocol.ArtifactResources, r.Found.Resources, new(bool))
	store(protocol.ArtifactInventory, r.Found.StoredInventory, &result.Inventory)
	store(protocol.ArtifactDetails, r.Found.StoredDetails, &detailed)
	uploads.Wait()
	result.Configured = result.Configured && detailed
}

func closingLine(result lifecycle.Result) string {
	switch result.Verdict {
	case lifecycle.VerdictSucceeded:
		return "Succeeded: " + result.Changes.String() + "."
	case lifecycle.VerdictPlanned:
		return "Nothing was changed. Approval is needed: " + result.Message
	case lifecycle.VerdictFailed, lifecycle.VerdictStopped:
		return "Failed: " + result.Message
	case lifecycle.VerdictCrashed:
		return "Crashed: " + result.Message
	case lifecycle.VerdictLocked, lifecycle.VerdictBlocked, lifecycle.VerdictWithdrawn:
		return "Cannot go on: " + result.Message
	default:
		return "Stopped after " + result.Changes.String() + "."
	}
}
