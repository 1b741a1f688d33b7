// Package runners answers the calls of runners: it checks a claim, gathers the job, and
// takes heartbeats and the result to the run's stack.
//
// It is the one place where secrets and credentials are handed to a task, so it trusts
// nothing that a runner says about what it may have. It calls neither Git nor the launcher.
package runners

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/tasks"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/launch"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets"
	"github.com/stackrun/stackrun/internal/store"
)

// Service answers the calls of runners. A [*lifecycle.Refusal] is final for the
// caller; any other error is worth another try.
type Service struct {
	Store        *store.Store
	Installation config.Provider
	Hosts        forge.Directory
	Secrets      secrets.Store
	Sources      Sources
	// Passphrase returns the one that encrypts a profile's stacks.
	Passphrase func(context.Context, config.Profile) (string, error)
	// KeepDiff is [objects.Bucket.KeepDiff].
	KeepDiff func(ctx context.Context, attempt string) (string, error)
	// Backend is the installation's, for stacks that name none.
	Backend string
	// Region is the one in which tasks run, if they have roles.
	Region string
	// Masks are values that no log may show, besides a run's own secrets.
	Masks []string
	// Heartbeat is how often runners call, which is how soon they hear of a cancel.
	Heartbeat time.Duration
	// Roles is nil where tasks have no roles.
	Roles Roles
	// Trail is empty there too.
	Trail TrailRole
	// Bell is nil where an idle runner's call is not held open.
	Bell *Bell
}

// Roles checks the role of a task.
type Roles interface {
	// Check returns a [*lifecycle.Refusal] unless proof was made for this attempt
	// with the role that its task was launched with.
	Check(ctx context.Context, task launch.Task, proof string) error
}

// Caller is a runner that has shown its attempt's token.
type Caller struct {
	Stack   string
	Attempt lifecycle.Attempt
	// SavedPlan names the attempt that stored the plan which its run may apply.
	SavedPlan string
	// AppliedDiff names the attempt that stored what its run has changed so far.
	AppliedDiff string
	tokenHash   string
	// reviewed is true for a preview whose approvals may count after the merge.
	reviewed bool
}

var errUnknownAttempt = &lifecycle.Refusal{Reason: "the attempt does not exist, is over, or belongs to another runner"}

func (c *Service) run(ctx context.Context, attempt string) (*lifecycle.Run, error) {
	if lifecycle.RunOf(attempt) == "" {
		return nil, errUnknownAttempt
	}
	run, err := c.Store.Run(ctx, lifecycle.RunOf(attempt))
	if errors.Is(err, store.ErrNotFound) {
		return nil, errUnknownAttempt
	}
	return run, err
}

// Claim gives an attempt to a runner, with its job.
func (c *Service) Claim(ctx context.Context, attempt string, claim protocol.Claim) (protocol.Job, error) {
	run, err := c.run(ctx, attempt)
	if err != nil {
		return protocol.Job{}, err
	}
	if !run.Attempt(attempt).Opens(claim.Code) || run.Kind().ByHand {
		return protocol.Job{}, errUnknownAttempt
	}
	// Whoever can describe tasks can read the code, so it is not enough.
	if c.Roles != nil {
		if err := c.Roles.Check(ctx, tasks.Of(run, *run.Attempt(attempt)), claim.Proof); err != nil {
			return protocol.Job{}, err
		}
	}
	return c.claim(ctx, run, attempt, claim)
}

func (c *Service) claim(ctx context.Context, run *lifecycle.Run, attempt string, claim protocol.Claim) (protocol.Job, error) {
	// Derived rather than drawn, so that a repeated claim gets the same token
	// though only its hash is stored.
	mac := hmac.New(sha256.New, []byte(claim.Nonce))
	mac.Write([]byte(attempt + " " + claim.Code))
	token := hex.EncodeToString(mac.Sum(nil))
	state, err := c.Store.UpdateStack(ctx, run.Stack, func(s *lifecycle.State) (err error) {
		run, err = s.Claim(attempt, claim.Code, store.HashToken(token), claim.Task)
		return err
	})
	if err != nil {
		return protocol.Job{}, err
	}

	job, err := c.job(ctx, state, run)
	var premises map[string]string
	if err == nil {
		premises, err = c.premises(ctx, state.Stack, run)
	}
	if err == nil && (len(job.SecretVersions) > 0 || premises != nil) {
		_, err = c.Store.UpdateStack(ctx, run.Stack, func(s *lifecycle.State) error {
			s.Gave(attempt, job.SecretVersions)
			if premises != nil {
				s.NotePremises(attempt, premises)
			}
			return nil
		})
	}
	if err != nil && hopeless(err) {
		// The runner gets no job and so can do nothing, which makes it safe to
		// end the attempt for it.
		caller := Caller{Stack: run.Stack, Attempt: *run.Attempt(attempt), tokenHash: store.HashToken(token)}
		if err := c.Finish(ctx, caller, lifecycle.Result{Verdict: lifecycle.VerdictStopped, Message: err.Error()}); err != nil {
			return protocol.Job{}, err
		}
		return protocol.Job{}, &lifecycle.Refusal{Reason: err.Error()}
	}
	job.Token = token
	return job, err
}

// hopeless reports whether only a person can clear an error.
func hopeless(err error) bool {
	_, refused := errors.AsType[*lifecycle.Refusal](err)
	_, unusable := errors.AsType[*secrets.Unusable](err)
	answer, answered := errors.AsType[*forge.Error](err)
	return refused || unusable || (answered && answer.Refused)
}

// Authenticate returns the runner that holds an attempt's token. The attempt may
// be over, so that a result can be repeated.
func (c *Service) Authenticate(ctx context.Context, attempt, token string) (Caller, error) {
	run, err := c.run(ctx, attempt)
	if err != nil {
		return Caller{}, err
	}
	hash := store.HashToken(token)
	if a := run.Attempt(attempt); a.HeldBy(hash) {
		caller := Caller{Stack: run.Stack, Attempt: *a, AppliedDiff: run.Applied.Diff, tokenHash: hash, reviewed: run.Premises != nil}
		if run.Approval != nil {
			caller.SavedPlan = run.Approval.Saved
		}
		return caller, nil
	}
	return Caller{}, errUnknownAttempt
}

// Progress takes a heartbeat.
func (c *Service) Progress(ctx context.Context, caller Caller, p lifecycle.Progress) (directive protocol.Directive, err error) {
	_, err = c.Store.UpdateStack(ctx, caller.Stack, func(s *lifecycle.State) (err error) {
		directive.Cancel, err = s.Heartbeat(caller.Attempt.ID, caller.tokenHash, p)
		return err
	})
	return directive, err
}

// Finish takes a result. Only the first counts.
func (c *Service) Finish(ctx context.Context, caller Caller, result lifecycle.Result) (err error) {
	if caller.Attempt.Finished {
		return nil
	}
	if caller.reviewed && result.Diff {
		if result.KeptDiff, err = c.KeepDiff(ctx, caller.Attempt.ID); err != nil {
			return err
		}
		result.Diff = result.KeptDiff != ""
	}
	_, err = c.Store.UpdateStack(ctx, caller.Stack, func(s *lifecycle.State) error {
		return s.Finish(caller.Attempt.ID, caller.tokenHash, result)
	})
	return err
}
