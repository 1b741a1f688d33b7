package simulation

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/table"
)

const keepWarm = 30 * time.Minute

// runner makes the real runner's calls, in its order, until it leaves or has nothing to do.
func (w *world) runner(ctx context.Context, t *task, next protocol.Next) {
	for {
		if next.Attempt != "" {
			if !w.attempt(ctx, t, next) {
				return
			}
			t.last, t.since = next.Attempt, w.now
		}
		wanted := w.persist(ctx, func() error {
			waiter, err := w.runners.AuthenticateWaiter(ctx, t.last, t.id+t.last)
			if err == nil {
				next, err = w.runners.Next(ctx, waiter)
			}
			return err
		})
		if t.resting = wanted && next.Attempt == ""; !wanted || t.resting {
			return
		}
	}
}

// rouse has the resting runners ask again. It is mail, so one may as well hang.
func (w *world) rouse() {
	for _, t := range w.tasks {
		if !t.resting {
			continue
		}
		w.post(func(context.Context) {
			if t.resting {
				t.resting = false
				w.spawn(func(ctx context.Context) { w.runner(ctx, t, protocol.Next{}) }).task = t
			}
		})
	}
}

// chill kills a resting task, if there is one.
func (w *world) chill(r *rand.Rand) {
	for _, i := range r.Perm(len(w.tasks)) {
		if w.tasks[i].resting {
			w.stopped(w.tasks[i])
			return
		}
	}
}

// checkTrust holds a task to the role that it was launched with, and to its first job's kind.
func (w *world) checkTrust(t *task, job protocol.Job) {
	kind := fmt.Sprint(job.Stack, ", unmerged: ", job.Merge != nil)
	if t.kind != "" {
		count("a warm task takes an attempt")
	} else {
		t.kind = kind
	}
	if t.kind != kind || t.Writes != job.Operation.Writes() || t.Profile != job.Settings.Profile {
		w.fail("a task of %s (writes: %t) was given the %s of %s", t.kind, t.Writes, job.Operation, kind)
	}
}

// checkIdle holds the tasks that are left in a settled world to their time and to the caps.
func (w *world) checkIdle() {
	all, narrow := 0, 0
	for _, t := range w.tasks {
		if t.stopped {
			continue
		}
		if all++; t.Profile == "narrow" {
			narrow++
		}
		if w.now.Sub(t.since) > keepWarm+time.Minute {
			w.fail("%s has been idle for %s", t.id, w.now.Sub(t.since))
		}
		if pool := w.table.records[table.Key{Partition: "capacity", Sort: "pool"}].Data; !strings.Contains(string(pool), `"`+t.id+`"`) {
			w.fail("%s is idle without a place: %s", t.id, pool)
		}
	}
	if all > installation.Concurrency || narrow > installation.Profiles["narrow"].Concurrency {
		w.fail("over the cap: %d tasks are idle, %d of them under profile narrow", all, narrow)
	}
}
