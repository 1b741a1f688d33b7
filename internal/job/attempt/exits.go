package attempt

import (
	"errors"
	"fmt"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

// The reasons for which an attempt is cut short.
var (
	ErrCancelled   = errors.New("the run was cancelled")
	ErrTimedOut    = errors.New("the run timed out")
	ErrInterrupted = errors.New("the task was told to stop")
	ErrRevoked     = errors.New("stackrun has given up on this attempt")
)

// EarlyExit is the error of a stage that has found a reason not to go on, and knows the verdict.
type EarlyExit struct {
	Verdict lifecycle.Verdict
	Reason  string
	// Digest identifies the plan that needs approval, and Creates are those that block the stack.
	Digest  string
	Creates []lifecycle.Create
}

func (e *EarlyExit) Error() string { return e.Reason }

// NeedsApproval ends an attempt with a plan that people have to agree to.
func NeedsApproval(reason, digest string) error {
	return &EarlyExit{Verdict: lifecycle.VerdictPlanned, Reason: reason, Digest: digest}
}

// Stopped fails a run in a way that no retry would change.
func Stopped(format string, args ...any) error {
	return &EarlyExit{Verdict: lifecycle.VerdictStopped, Reason: fmt.Sprintf(format, args...)}
}
