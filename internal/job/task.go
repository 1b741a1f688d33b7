package job

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/proc"
	"github.com/stackrun/stackrun/internal/protocol"
)

// These go between the name of a work folder and the task that has put it aside.
const (
	parkedByWriter = ".warm-"
	parkedByReader = ".preview-"
)

// task is all that outlasts an attempt, when a runner is kept warm.
type task struct {
	url string
	// first is the attempt that the task was launched for. It marks the processes of all.
	first string
	// dir is the work folder, whose path is in what has been installed there. Between
	// attempts it is put aside, as the path belongs to whichever attempt has its turn.
	dir, suffix string
	parked      bool
	// temp is the attempt's own temporary folder, if it has one.
	temp string
	// secret is set while the task waits, which it does for keepWarm.
	secret   string
	keepWarm time.Duration
}

func (t *task) parkedDir() string { return t.dir + t.suffix + t.first }

// enter gives an attempt the folder that the last one left. leave undoes whatever it has
// changed in the process.
func (t *task) enter(r *runner) (leave func()) {
	if t.parked {
		r.warm = cache.Remove(r.dir) == nil && os.Rename(t.parkedDir(), r.dir) == nil
	}
	t.dir, t.parked, t.temp, t.secret, t.keepWarm = r.dir, false, "", "", r.job.KeepWarm
	t.suffix = parkedByReader
	if r.job.Operation.Writes() {
		t.suffix = parkedByWriter
	}
	// A writer's folder that is still put aside is of a task that was killed or is leaving.
	entries, _ := os.ReadDir(filepath.Dir(r.dir))
	for _, entry := range entries {
		if t.suffix == parkedByWriter && strings.HasPrefix(entry.Name(), filepath.Base(r.dir)+parkedByWriter) {
			_ = cache.Remove(filepath.Join(filepath.Dir(r.dir), entry.Name()))
		}
	}
	if t.keepWarm == 0 {
		return func() {}
	}
	leave, err := t.isolate()
	if err != nil {
		slog.Warn("the task cannot stay warm", "error", err)
		t.keepWarm = 0
	}
	return leave
}

// isolate lets an attempt's stray processes be found, and gives it a folder of its own for
// temporary files and for the tokens that Pulumi stores.
func (t *task) isolate() (undo func(), err error) {
	if err := proc.AdoptOrphans(); err != nil {
		return func() {}, err
	}
	if t.temp, err = os.MkdirTemp("", "run"); err != nil {
		return func() {}, err
	}
	restoreTemp, restoreCredentials := setenv("TMPDIR", t.temp), setenv(credentialsVariable, t.temp)
	return func() {
		restoreTemp()
		restoreCredentials()
	}, nil
}

func setenv(name, value string) (restore func()) {
	old, was := os.LookupEnv(name)
	_ = os.Setenv(name, value)
	return func() {
		if _ = os.Unsetenv(name); was {
			_ = os.Setenv(name, old)
		}
	}
}

// endProcesses returns once all that the attempt started is gone.
func (t *task) endProcesses(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := proc.KillAll(ctx, protocol.Mark(t.first)); err != nil || t.keepWarm == 0 {
		return err
	}
	return proc.KillDescendants(ctx)
}

// clear removes an attempt's files, but for those that a next one can use. It returns the
// hash with which to ask to be kept warm, or "".
func (t *task) clear(ctx context.Context, r *runner, fit bool) string {
	var err error
	if fit = fit && t.keepWarm > 0; fit {
		// Tidying runs Git, whose processes must not stay either.
		err = errors.Join(r.tidy(), t.endProcesses(ctx), os.MkdirAll(r.dir, 0o700))
	}
	if err = errors.Join(err, cache.Remove(t.temp)); fit && err == nil {
		if err = os.Rename(r.dir, t.parkedDir()); err == nil {
			t.parked, t.secret = true, rand.Text()
			return protocol.WarmHash(t.secret)
		}
	}
	if err = errors.Join(err, cache.Remove(r.dir)); err != nil {
		slog.Warn("clearing the work folder", "error", err)
	}
	return ""
}

// await returns the task's next attempt. It reports false once there will be none.
func (t *task) await(ctx context.Context, last string) (protocol.Next, bool) {
	if t.secret == "" {
		return protocol.Next{}, false
	}
	api := &session{client: protocol.Client{URL: t.url, Token: t.secret}, attempt: last}
	for {
		// stackrun says when the wait is over. The limit is for an API that is away.
		callCtx, cancel := context.WithTimeout(ctx, min(t.keepWarm+time.Minute, patience))
		next, err := retry(callCtx, func() (protocol.Next, error) { return post[protocol.Next](callCtx, api, "next", protocol.None{}) })
		cancel()
		if err != nil || !pause(ctx, next.Pause) || ctx.Err() != nil {
			slog.Info("warm runner leaves", "reason", cmp.Or(context.Cause(ctx), err))
			return protocol.Next{}, false
		} else if next.Attempt != "" {
			return next, true
		}
	}
}

// close removes what the task has kept.
func (t *task) close() {
	if !t.parked {
		return
	}
	if err := cache.Remove(t.parkedDir()); err != nil {
		slog.Warn("removing the checkout", "error", err)
	}
}
