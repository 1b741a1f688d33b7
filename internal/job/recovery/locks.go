package recovery

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// removeLocks removes the locks of processes that are known to be dead. It returns
// how many that was, and the locks that are left.
func (t *Trail) removeLocks(ctx context.Context, dead []lifecycle.Writer) (removed int, others []backend.Lock, err error) {
	locks, err := t.files.Locks(ctx)
	for _, lock := range locks {
		if !slices.ContainsFunc(dead, func(w lifecycle.Writer) bool { return w.Took(lock.Hostname, lock.PID, lock.Timestamp) }) {
			others = append(others, lock)
		} else if unlockErr := t.files.Unlock(ctx, lock); unlockErr != nil {
			err = errors.Join(err, unlockErr)
		} else {
			removed++
			t.Log.Say("Removed the lock of %s, whose process has died.", lock)
		}
	}
	return removed, others, err
}

// ClearLocks removes what earlier attempts left. Any other lock is someone's, and
// the run waits for it.
func (t *Trail) ClearLocks(ctx context.Context, files *backend.Stack) error {
	t.files = files
	if t.files == nil || !t.Job.Operation.Writes() {
		return nil
	}
	_, others, err := t.removeLocks(ctx, t.Job.Writers)
	if err != nil || len(others) == 0 {
		return err
	}
	return &attempt.EarlyExit{Verdict: lifecycle.VerdictLocked, Reason: fmt.Sprintf(
		"the stack is locked by %s, which is not stackrun's; if that process is gone, release the lock with `pulumi cancel`", others[0])}
}

// Unlock removes any lock that this attempt's own processes, all ended by now,
// have left. That there is one shows that Pulumi did not end in good order.
func (t *Trail) Unlock(ctx context.Context, result *lifecycle.Result) {
	if t.files == nil || len(t.writers) == 0 {
		return
	}
	removed, _, err := t.removeLocks(ctx, t.writers)
	if err != nil {
		t.Log.Say("%v", err)
	}
	result.Unlocked = err == nil
	if removed > 0 && (result.Verdict == lifecycle.VerdictFailed || result.Verdict == lifecycle.VerdictStopped) {
		result.Verdict = lifecycle.VerdictCrashed
	}
}
