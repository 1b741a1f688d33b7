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
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/install"
	"github.com/stackrun/stackrun/internal/job/source"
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

// enter gives an attempt the folder that the last one left, and reports whether there was
// one. leave undoes whatever it has changed in the process.
func (t *task) enter(a *attempt.Attempt) (warm bool, leave func()) {
	warm = t.parked && cache.Remove(a.Dir) == nil && os.Rename(t.parkedDir(), a.Dir) == nil
	*t = task{url: t.url, first: t.first, dir: a.Dir, suffix: parkedByReader, keepWarm: a.Job.KeepWarm}
	if a.Kind().Writes {
		t.suffix = parkedByWriter
		// A writer's folder that is still put aside is of a task that was killed or is leaving.
		entries, _ := os.ReadDir(filepath.Dir(a.Dir))
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), filepath.Base(a.Dir)+parkedByWriter) {
				_ = cache.Remove(filepath.Join(filepath.Dir(a.Dir), entry.Name()))
			}
		}
	}
	if t.keepWarm == 0 {
		return warm, func() {}
	}
	leave, err := t.isolate()
	if err != nil {
		slog.Warn("the task cannot stay warm", "error", err)
		t.keepWarm = 0
	}
	return warm, leave
}

// isolate lets an attempt's stray processes be found, and gives it a folder of its own for
// temporary files and for the tokens that Pulumi stores.
func (t *task) isolate() (undo func(), err error) {
	if err := proc.AdoptOrphans(); err != nil {
		return func() {}, err
	}
	t.temp, err = os.MkdirTemp("", "run")
	if err != nil {
		return func() {}, err
	}
	restoreTemp, restoreCredentials := setenv("TMPDIR", t.temp), setenv(attempt.CredentialsVariable, t.temp)
	return func() {
		restoreTemp()
		restoreCredentials()
	}, nil
}

func setenv(name, value string) (restore func()) {
	old, was := os.LookupEnv(name)
	_ = os.Setenv(name, value)
	return func() {
		_ = os.Unsetenv(name)
		if was {
			_ = os.Setenv(name, old)
		}
	}
}

// endProcesses returns once all that the attempt started is gone.
func (t *task) endProcesses(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, attempt.Patience)
	defer cancel()
	if err := proc.KillAll(ctx, protocol.Mark(t.first)); err != nil || t.keepWarm == 0 {
		return err
	}
	return proc.KillDescendants(ctx)
}

// clear removes an attempt's files, but for those that a next one can use. It returns the
// hash with which to ask to be kept warm, or "".
func (t *task) clear(ctx context.Context, left leftovers, fit bool) string {
	stays := fit && t.keepWarm > 0
	var err error
	if stays {
		// Tidying runs Git, whose processes must not stay either.
		err = errors.Join(left.tidy(ctx, t.dir), t.endProcesses(ctx), os.MkdirAll(t.dir, 0o700))
	}
	err = errors.Join(err, cache.Remove(t.temp))
	if stays && err == nil {
		err = os.Rename(t.dir, t.parkedDir())
		if err == nil {
			t.parked, t.secret = true, rand.Text()
			return protocol.WarmHash(t.secret)
		}
	}
	if err := errors.Join(err, cache.Remove(t.dir)); err != nil {
		slog.Warn("clearing the work folder", "error", err)
	}
	return ""
}

// leftovers are what an attempt has that the stack's next run can use. Either may be nil.
type leftovers struct {
	code  *source.Checkout
	cache *install.Cache
}

// tidy removes from a work folder all that the stack's next run must not find. It leaves the
// checkout as it came, and the dependencies as they were installed. If that cannot be done,
// it leaves nothing, and the next attempt starts cold.
func (l leftovers) tidy(ctx context.Context, dir string) error {
	if l.code == nil || l.code.Snapshot == nil {
		return cache.Remove(dir)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	err := l.cache.PutAside()
	files, listErr := os.ReadDir(dir)
	for _, file := range files {
		if name := filepath.Join(dir, file.Name()); name != l.code.Root && file.Name() != install.KeptFolder {
			err = errors.Join(err, cache.Remove(name))
		}
	}
	if errors.Join(err, listErr) != nil || l.code.Snapshot.Reset(ctx, attempt.Environ()) != nil {
		return cache.Remove(dir)
	}
	return nil
}

// await returns the task's next attempt. It reports false once there will be none.
func (t *task) await(ctx context.Context, last string) (protocol.Next, bool) {
	if t.secret == "" {
		return protocol.Next{}, false
	}
	api := &attempt.Client{HTTP: protocol.Client{URL: t.url, Token: t.secret}, Attempt: last}
	for {
		// stackrun says when the wait is over. The limit is for an API that is away.
		callCtx, cancel := context.WithTimeout(ctx, min(t.keepWarm+time.Minute, attempt.Patience))
		next, err := attempt.Retry(callCtx, func() (protocol.Next, error) {
			return attempt.Post[protocol.Next](callCtx, api, "next", protocol.None{})
		})
		cancel()
		if err != nil || !attempt.Pause(ctx, next.Pause) || ctx.Err() != nil {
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
