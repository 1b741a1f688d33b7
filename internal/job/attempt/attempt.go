// Package attempt is what the runner's stages share: the job, the calls to the API, the log,
// and what has been found for the result. It touches neither Git nor Pulumi.
package attempt

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/redact"
)

// Attempt is one try at a run. Its methods are for the goroutine that does the work.
type Attempt struct {
	// Job is what the API has asked for. No stage changes it.
	Job      protocol.Job
	API      *Client
	Log      *Log
	Redactor *redact.Redactor
	// Dir is the work folder. It holds the checkout and anything else that the attempt makes.
	Dir string
	// Stop cuts the attempt short.
	Stop context.CancelCauseFunc
	// OnPhase, if it is set, hears of each phase before it begins.
	OnPhase func(lifecycle.Phase)
	Found   *Findings
}

// New returns an attempt whose log masks every secret in its job.
func New(api *Client, job protocol.Job, dir string, stop context.CancelCauseFunc) *Attempt {
	masks := slices.Concat(slices.Collect(maps.Values(job.Secrets)), job.Masks, []string{job.Passphrase, job.Remote.Secret(), job.Token})
	for _, remote := range job.PackRemotes {
		masks = append(masks, remote.Secret())
	}
	redactor := redact.New(masks...)
	log := &Log{redactor: redactor, upload: func(ctx context.Context, chunk int, data []byte) error {
		return api.upload(ctx, protocol.ArtifactLog, chunk, data)
	}}
	return &Attempt{Job: job, API: api, Log: log, Redactor: redactor, Dir: dir, Stop: stop, Found: &Findings{}}
}

// Aside returns an attempt at another job, in the same folder and log. What it finds is
// no part of the result.
func (a *Attempt) Aside(job protocol.Job) *Attempt {
	aside := *a
	aside.Job = job
	aside.Found = &Findings{}
	return &aside
}

// Kind returns the kind of the attempt's run.
func (a *Attempt) Kind() lifecycle.Kind { return lifecycle.KindOf(a.Job.Operation, a.Job.Purpose) }

// Step announces a step in the log and, if the API answers, in the timeline.
func (a *Attempt) Step(ctx context.Context, phase lifecycle.Phase, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	a.Log.Say("%s", text)
	a.Tell(ctx, phase, text)
}

// Tell is [Attempt.Step] without the line in the log.
func (a *Attempt) Tell(ctx context.Context, phase lifecycle.Phase, text string) {
	a.enter(phase)
	_, _ = a.API.TryProgress(ctx, lifecycle.Progress{Step: lifecycle.Clip(a.Redactor.String(text), 200), Phase: phase, Commit: a.Found.Commit})
}

func (a *Attempt) enter(phase lifecycle.Phase) {
	if a.OnPhase != nil {
		a.OnPhase(phase)
	}
}

// BeginWrite announces the step that writes the state, and returns nil only once stackrun
// has that on record and has not cancelled.
func (a *Attempt) BeginWrite(ctx context.Context, step string, kept lifecycle.Kept) error {
	directive, err := a.API.Progress(ctx, lifecycle.Progress{Step: step, Phase: lifecycle.PhaseApply, Writing: true, Before: a.Found.Before, Checked: true, Kept: kept})
	a.obey(directive, err)
	if err := errors.Join(err, context.Cause(ctx)); err != nil {
		return err
	}
	a.Log.Say("%s", step)
	a.enter(lifecycle.PhaseApply)
	return nil
}

// Heartbeats tells stackrun that the runner lives, until the context ends.
func (a *Attempt) Heartbeats(ctx context.Context) {
	for Pause(ctx, a.Job.Heartbeat) {
		a.obey(a.API.TryProgress(ctx, lifecycle.Progress{}))
	}
}

func (a *Attempt) obey(directive protocol.Directive, err error) {
	switch {
	case protocol.Refused(err):
		a.Stop(ErrRevoked)
	case directive.Cancel:
		a.Stop(ErrCancelled)
	}
}

// Warn tells people of something that is wrong though the run goes on.
func (a *Attempt) Warn(format string, args ...any) {
	text := lifecycle.Clip(a.Redactor.String(fmt.Sprintf(format, args...)), 800)
	if !slices.Contains(a.Found.Warnings, text) {
		a.Log.Say("WARNING: %s", text)
		a.Found.Warnings = append(a.Found.Warnings, text)
	}
}

// Store uploads an artifact. A failure is noted and holds nothing up.
func (a *Attempt) Store(ctx context.Context, kind protocol.ArtifactKind, data []byte) bool {
	err := fmt.Errorf("it is larger than %d MiB", kind.MaxSize()>>20)
	if len(data) <= kind.MaxSize() {
		err = a.API.upload(ctx, kind, 0, data)
	}
	if err != nil {
		a.Log.Say("The %s could not be stored: %v", kind, err)
	}
	return err == nil
}
