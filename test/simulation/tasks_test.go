package simulation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/runners"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// task is a Fargate task with a runner in it.
type task struct {
	launch.Task
	id                string
	stopped, stopping bool
	// working is true between its claim and its result, and writing names the
	// stack while Pulumi would be writing it.
	working bool
	writing string
	// resting is true while it is warm and has no actor. last is the attempt that it
	// ended at since, and kind says whose code it has run.
	resting    bool
	last, kind string
	since      time.Time
}

func (w *world) Start(ctx context.Context, wanted launch.Task) (id string, err error) {
	err = w.call(ctx, func(confused bool) error {
		i := slices.IndexFunc(w.tasks, func(t *task) bool { return t.Attempt == wanted.Attempt })
		switch {
		case confused && len(w.tasks)%2 == 0:
			return &launch.Refused{Reason: "no capacity", Capacity: true}
		case i >= 0 && !confused:
			id = w.tasks[i].id
			return nil
		}
		// A confused ECS has forgotten the client token, and starts two.
		for n := 0; n == 0 || (confused && n == 1); n++ {
			t := &task{Task: wanted, id: fmt.Sprint("task", len(w.tasks))}
			id, w.tasks = t.id, append(w.tasks, t)
			w.spawn(func(ctx context.Context) { w.runner(ctx, t, protocol.Next{Attempt: t.Attempt, Code: t.Code}) }).task = t
		}
		return nil
	})
	return id, err
}

func (w *world) task(id string) *task {
	return w.tasks[slices.IndexFunc(w.tasks, func(t *task) bool { return t.id == id })]
}

func (w *world) Describe(ctx context.Context, id string) (status launch.Status, err error) {
	err = w.call(ctx, func(stale bool) error {
		if w.task(id).stopped && !stale {
			status = launch.Status{Phase: launch.Stopped, Reason: "gone"}
		}
		return nil
	})
	return status, err
}

func (w *world) Stop(ctx context.Context, id, _ string) error {
	return w.call(ctx, func(bool) error {
		t := w.task(id)
		if t.stopping = true; t.resting {
			w.stopped(t)
		}
		return nil
	})
}

// stopped is the end of a task, however it came about.
func (w *world) stopped(t *task) {
	t.stopped, t.working, t.resting, t.writing = true, false, false, ""
	w.post(func(ctx context.Context) { _ = w.dispatcher.Tasks().Stopped(ctx, t.Attempt, t.id, "exit") })
}

// persist repeats a call as a runner does, and reports whether it went through.
func (w *world) persist(ctx context.Context, call func() error) bool {
	for range 100 {
		err := call()
		if _, final := errors.AsType[*lifecycle.Refusal](err); err == nil || final {
			return err == nil
		}
		if !ctx.Value(actorKey{}).(*actor).yield(struct{}{}) {
			break
		}
	}
	return false
}

// attempt goes from a claim to a result, and reports whether the runner then waits.
func (w *world) attempt(ctx context.Context, t *task, next protocol.Next) bool {
	var job protocol.Job
	var caller runners.Caller
	var directive protocol.Directive
	as := func(call func() error) bool {
		return w.persist(ctx, func() (err error) {
			if caller, err = w.runners.Authenticate(ctx, next.Attempt, job.Token); err != nil {
				return err
			}
			return call()
		})
	}
	claimed := w.persist(ctx, func() (err error) {
		job, err = w.runners.Claim(ctx, next.Attempt, protocol.Claim{Code: next.Code, Nonce: t.id, Task: t.id})
		return err
	})
	if !claimed {
		return false
	}
	w.checkTrust(t, job)
	secret := w.secrets[job.Stack]
	finish := func(result lifecycle.Result) bool {
		if t.working = false; job.KeepWarm > 0 {
			result.WarmHash = protocol.WarmHash(t.id + next.Attempt)
		}
		return as(func() error { return w.runners.Finish(ctx, caller, result) })
	}
	w.beginWork(t)
	plan := fmt.Sprint(job.Stack, job.Operation, job.Commit, w.versionOf(job), w.cloud[job.Stack])
	deploys := job.Operation == lifecycle.Up || job.Operation == lifecycle.Destroy
	if deploys && job.Rule.When == config.Always && job.Approved != plan {
		return finish(lifecycle.Result{Verdict: lifecycle.VerdictPlanned, Digest: plan}) && job.KeepWarm > 0
	}
	if deploys && (job.Stack == w.guarded || job.Operation == lifecycle.Destroy && job.Stack != review) && !w.approved[plan] {
		w.fail("a plan is applied that nobody approved: %s", plan)
	}
	going := as(func() (err error) {
		directive, err = w.runners.Progress(ctx, caller, lifecycle.Progress{Writing: true, Checked: true})
		return err
	})
	if !going {
		return false
	}
	if job.Operation == lifecycle.Up && !directive.Cancel {
		w.checkKept(job, plan)
		w.checkPromotion(job)
	}
	result := lifecycle.Result{Verdict: lifecycle.VerdictSucceeded}
	if directive.Cancel {
		result.Verdict = lifecycle.VerdictCancelled
	} else if job.Operation.Writes() && !w.pulumi(ctx, t, job, secret) {
		result.Verdict = lifecycle.VerdictCrashed
	}
	result.OutputsDigest = fmt.Sprint(w.cloud[job.Stack], w.given[job.Stack])
	// Now and then the upload fails.
	result.Outputs = job.Operation.Writes() && len(w.tasks)%4 != 0
	if result.Outputs {
		w.stored[next.Attempt] = w.cloud[job.Stack]
	}
	if deploys && result.Verdict == lifecycle.VerdictSucceeded {
		w.finished[job.Run] = w.versionOf(job)
	}
	finished := finish(result)
	if finished && job.Operation == lifecycle.Up && result.Verdict == lifecycle.VerdictSucceeded {
		w.delivered[job.Stack] = append(w.delivered[job.Stack], job.Run)
	}
	return finished && job.KeepWarm > 0
}

func (w *world) beginWork(t *task) {
	t.working = true
	all, same := 0, 0
	for _, other := range w.tasks {
		if other.working {
			if all++; other.Profile == t.Profile {
				same++
			}
		}
	}
	if limit := installation.Profiles[t.Profile].Concurrency; all > installation.Concurrency || (limit > 0 && same > limit) {
		w.fail("over the cap: %d tasks are at work, %d of them under profile %s", all, same, t.Profile)
	}
}

// pulumi writes for a few turns, and reports whether it lived to the end.
func (w *world) pulumi(ctx context.Context, t *task, job protocol.Job, secret int) bool {
	if slices.ContainsFunc(w.tasks, func(other *task) bool { return other.writing == job.Stack }) {
		w.fail("two writers on %s", job.Stack)
	}
	t.writing = job.Stack
	defer func() { t.writing = "" }()
	inputs, final, half := w.outputsAbove(job.Stack), w.versionOf(job), version{code: "half done"}
	for _, content := range []version{half, half, half, final} {
		err := w.call(ctx, func(bool) error {
			if job.Operation == lifecycle.Up || job.Operation == lifecycle.Destroy {
				w.cloud[job.Stack], w.inputs[job.Stack], w.begun[job.Stack] = content, inputs, final
				if content == final {
					w.outputs[job.Stack], w.given[job.Stack] = fmt.Sprint(final, secret), secret
					w.ran[job.Stack] = append(w.ran[job.Stack], final)
				}
			}
			return nil
		})
		if err != nil {
			return false
		}
	}
	return true
}

// outputsAbove returns what a stack's references would read now.
func (w *world) outputsAbove(stack string) (outputs string) {
	for _, upstream := range w.upstreams[stack] {
		outputs += w.outputs[upstream]
	}
	return outputs
}
