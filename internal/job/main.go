// Package job is the runner: it claims an attempt, checks out its commit, drives Pulumi
// and reports the result, and may then wait for another. It reaches stackrun only through the API.
//
// Whatever happens, the result is sent from one place, and only after every
// process that the attempt started is gone, because it frees the stack's slot.
package job

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/telemetry"
)

// The reasons for which an attempt is cut short.
var (
	errCancelled   = errors.New("the run was cancelled")
	errTimedOut    = errors.New("the run timed out")
	errInterrupted = errors.New("the task was told to stop")
	errRevoked     = errors.New("stackrun has given up on this attempt")
)

// locked is how Pulumi says that another update has the stack: on a bucket, and on its service.
var locked = regexp.MustCompile(`the stack is currently locked|Another update is currently in progress`)

// patience is how long the runner waits for an API that does not answer.
const patience = 30 * time.Minute

// Main runs the attempt that the environment names, and any that the task is then kept
// warm for. It returns an error only if it could not report: a failed run is a result like any other.
func Main() error {
	url, attempt, code := os.Getenv(protocol.EnvURL), os.Getenv(protocol.EnvAttempt), os.Getenv(protocol.EnvClaimCode)
	logAs(telemetry.IDs{Attempt: attempt})
	if url == "" || attempt == "" || code == "" {
		return fmt.Errorf("the runner is started by stackrun, with %s, %s and %s set", protocol.EnvURL, protocol.EnvAttempt, protocol.EnvClaimCode)
	}
	dropAWSSettings()
	// Pulumi inherits this; see the pulumi package.
	signal.Ignore(os.Interrupt)
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	terminated := make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		stop(errInterrupted)
	}()

	t := &task{url: url, first: attempt}
	defer t.close()
	for next, more := (protocol.Next{Attempt: attempt, Code: code}), true; more; next, more = t.await(ctx, next.Attempt) {
		if err := t.run(ctx, next.Attempt, next.Code); err != nil {
			return err
		}
	}
	return nil
}

// run takes one attempt from its claim to its result.
func (t *task) run(ctx context.Context, attempt, code string) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	api := &session{client: protocol.Client{URL: t.url}, attempt: attempt}
	job, err := api.claim(ctx, code, t.first)
	if err != nil {
		return fmt.Errorf("claiming attempt %s: %w", attempt, err)
	}
	logAs(telemetry.IDs{Delivery: job.Delivery, Repository: job.Repository, Stack: job.Stack, Attempt: attempt})
	slog.Info("runner began", "operation", job.Operation, "commit", job.Commit)

	r := newRunner(api, job)
	alive, end := context.WithCancel(context.Background())
	var reporters sync.WaitGroup
	defer reporters.Wait()
	defer end()
	reporters.Go(func() { r.heartbeats(alive, stop) })
	reporters.Go(func() { r.reportCreating(alive) })
	reporters.Go(func() { r.log.stream(alive, job.Heartbeat) })

	if t.parked {
		r.dir = t.dir
	}
	turn, err := r.takeTurn(ctx, stop)
	if err != nil {
		// The folder is another attempt's, so this one may not even clear it.
		t.secret = ""
		return r.deliver(r.conclude(ctx, err))
	}
	defer turn.end()
	defer t.enter(r)()
	result := r.attempt(ctx, stop)
	if err := t.endProcesses(context.WithoutCancel(ctx)); err != nil {
		// Without a result the slot stays taken until the task is proven stopped.
		return fmt.Errorf("ending the attempt's processes: %w", err)
	}
	result.WarmHash = t.clear(context.WithoutCancel(ctx), r, ctx.Err() == nil && result.Verdict.Orderly())
	turn.end()
	return r.deliver(result)
}

// logAs gives the runner's own log its IDs, which hold until the next attempt.
func logAs(ids telemetry.IDs) {
	slog.SetDefault(telemetry.JSON(os.Stderr, telemetry.Options{IDs: ids}))
}

// attempt does the work, and says how it went.
func (r *runner) attempt(ctx context.Context, stop context.CancelCauseFunc) lifecycle.Result {
	ctx, release := context.WithTimeoutCause(ctx, r.job.Settings.Timeout, errTimedOut)
	defer release()
	defer context.AfterFunc(ctx, func() {
		r.log.say("Stopping: %v. What is in flight will finish first.", context.Cause(ctx))
		if errors.Is(context.Cause(ctx), errInterrupted) {
			// So that the crash can be explained, if the time that ECS allows is not enough.
			_, _ = r.api.tryProgress(context.WithoutCancel(ctx), lifecycle.Progress{Step: "told to stop, with 120 s to finish what is in flight", Terminated: true})
		}
	})()

	return r.conclude(ctx, r.work(ctx, stop))
}

// conclude turns the error that ended the attempt, or none, into its result.
func (r *runner) conclude(ctx context.Context, err error) lifecycle.Result {
	result := r.result
	result.Verdict, result.Warnings = lifecycle.VerdictSucceeded, result.Warnings[:min(len(result.Warnings), 5)]
	if r.report != nil {
		result.Unsettled = r.report.Unsettled
	}
	switch early, cause := (*standstill)(nil), context.Cause(ctx); {
	case err == nil:
	case errors.As(err, &early):
		result.Verdict, result.Message, result.Digest = early.verdict, early.reason, early.digest
		result.Unsettled = append(result.Unsettled, early.creates...)
	case pulumi.Died(err):
		result.Verdict, result.Message = lifecycle.VerdictCrashed, err.Error()
	case cause == nil && locked.MatchString(pulumi.Unmasked(err)):
		result.Verdict, result.Message = lifecycle.VerdictLocked, err.Error()
	case errors.Is(cause, errTimedOut):
		result.Verdict = lifecycle.VerdictFailed
		result.Message = fmt.Sprintf("timed out after %s; what was in flight finished first. Raise timeout in stackrun.yaml, then %s", r.job.Settings.Timeout, r.job.Again)
	case errors.Is(cause, errCancelled):
		result.Verdict = lifecycle.VerdictCancelled
	case cause != nil:
		result.Verdict, result.Message = lifecycle.VerdictInterrupted, cause.Error()
	default:
		result.Verdict, result.Message = lifecycle.VerdictFailed, withRemedy(err.Error())
	}
	if report := r.reported(result.Verdict); report != nil {
		result.Changes, result.Total = report.Counts, report == &r.applied.total
		result.Previewed = !result.Total && r.job.Operation != lifecycle.Mend
	}
	result.Message = lifecycle.Clip(r.redactor.String(result.Message), 4000)
	result.Unsettled = result.Unsettled[:min(len(result.Unsettled), lifecycle.MaxCreates)]
	return result
}

// deliver stores the artifacts and sends the result, once the attempt's processes are gone.
func (r *runner) deliver(result lifecycle.Result) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	// Uploads get only a few tries, so first wait out an API that is away.
	if _, err := r.api.progress(ctx, lifecycle.Progress{Phase: lifecycle.PhaseFinish}); err != nil {
		return fmt.Errorf("reporting the result: %w", err)
	}
	r.unlock(ctx, &result)
	if report := r.reported(result.Verdict); report != nil {
		result.Diff = r.store(ctx, protocol.ArtifactDiff, encodeDiff(report.Diff))
	}
	if r.outputs != nil {
		result.Outputs = r.store(ctx, protocol.ArtifactOutputs, r.outputs)
	}
	if r.resources != nil {
		r.store(ctx, protocol.ArtifactResources, r.resources)
	}
	r.log.say("%s", closingLine(result))
	r.log.close(ctx)
	slog.Info("runner finished", "verdict", result.Verdict)
	return r.api.finish(ctx, result)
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

// store uploads an artifact. A failure is noted and holds nothing up.
func (r *runner) store(ctx context.Context, kind protocol.ArtifactKind, data []byte) bool {
	err := fmt.Errorf("it is larger than %d MiB", kind.MaxSize()>>20)
	if len(data) <= kind.MaxSize() {
		err = r.api.upload(ctx, kind, 0, data)
	}
	if err != nil {
		r.log.say("The %s could not be stored: %v", kind, err)
	}
	return err == nil
}

// heartbeats tells stackrun that the runner lives, and passes on what it answers.
func (r *runner) heartbeats(ctx context.Context, stop context.CancelCauseFunc) {
	for pause(ctx, r.job.Heartbeat) {
		directive, err := r.api.tryProgress(ctx, lifecycle.Progress{})
		switch {
		case protocol.Refused(err):
			stop(errRevoked)
		case directive.Cancel:
			stop(errCancelled)
		}
	}
}
