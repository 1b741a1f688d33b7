package job

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// announce puts a process on record before it may take the lock.
func (r *runner) announce(ctx context.Context, pid int) error {
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	writer := lifecycle.Writer{Host: host, PID: pid, Started: time.Now()}
	if _, err := r.api.progress(ctx, lifecycle.Progress{Writer: &writer}); err != nil {
		return err
	}
	r.writers = append(r.writers, writer)
	return nil
}

// removeLocks removes the locks of processes that are known to be dead. It returns
// how many that was, and the locks that are left.
func (r *runner) removeLocks(ctx context.Context, dead []lifecycle.Writer) (removed int, others []backend.Lock, err error) {
	locks, err := r.files.Locks(ctx)
	for _, lock := range locks {
		if !slices.ContainsFunc(dead, func(w lifecycle.Writer) bool { return w.Took(lock.Hostname, lock.PID, lock.Timestamp) }) {
			others = append(others, lock)
		} else if unlockErr := r.files.Unlock(ctx, lock); unlockErr != nil {
			err = errors.Join(err, unlockErr)
		} else {
			removed++
			r.log.say("Removed the lock of %s, whose process has died.", lock)
		}
	}
	return removed, others, err
}

// clearLocks removes what earlier attempts left. Any other lock is someone's, and
// the run waits for it.
func (r *runner) clearLocks(ctx context.Context) error {
	if r.files == nil || !r.job.Operation.Writes() {
		return nil
	}
	_, others, err := r.removeLocks(ctx, r.job.Writers)
	if err != nil || len(others) == 0 {
		return err
	}
	return &standstill{verdict: lifecycle.VerdictLocked, reason: fmt.Sprintf(
		"the stack is locked by %s, which is not stackrun's; if that process is gone, release the lock with `pulumi cancel`", others[0])}
}

// unlock removes any lock that this attempt's own processes, all ended by now,
// have left. That there is one shows that Pulumi did not end in good order.
func (r *runner) unlock(ctx context.Context, result *lifecycle.Result) {
	if r.files == nil || len(r.writers) == 0 {
		return
	}
	removed, _, err := r.removeLocks(ctx, r.writers)
	if err != nil {
		r.log.say("%v", err)
	}
	result.Unlocked = err == nil
	if removed > 0 && (result.Verdict == lifecycle.VerdictFailed || result.Verdict == lifecycle.VerdictStopped) {
		result.Verdict = lifecycle.VerdictCrashed
	}
}
