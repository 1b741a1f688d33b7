package runners

import (
	"context"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// ClaimSession gives a session's attempt to the person who asked for it, once its turn
// has come. Their token stands in for the code and the role that a task shows.
func (c *Service) ClaimSession(ctx context.Context, run *lifecycle.Run, by, nonce string) (session protocol.Session, err error) {
	a := run.Current()
	switch {
	case run.Purpose != lifecycle.Session || run.By != by:
		return session, lifecycle.Refuse("run %s is not a session of %s; start your own with `stackrun pulumi`", run.ID, by)
	case run.State.Final():
		return session, lifecycle.Refuse("run %s has ended as %s: %s", run.ID, run.State, run.Error)
	case a == nil && run.Wait != nil:
		return protocol.Session{Waiting: run.Wait.Reason}, nil
	case a == nil:
		return protocol.Session{Waiting: run.Reason}, nil
	}
	job, err := c.claim(ctx, run, a.ID, protocol.Claim{Code: a.Code, Nonce: nonce})
	if err != nil {
		return session, err
	}
	return protocol.Session{Attempt: a.ID, Job: &protocol.Job{
		Token: job.Token, Run: job.Run, Stack: job.Stack,
		Checkout:    protocol.Checkout{Commit: job.Commit, Dir: job.Dir},
		Target:      protocol.Target{Settings: job.Settings, Project: job.Project, PulumiStack: job.PulumiStack, Backend: job.Backend, OwnBucket: job.OwnBucket},
		Credentials: protocol.Credentials{Passphrase: job.Passphrase, Secrets: job.Secrets},
		Pacing:      protocol.Pacing{Heartbeat: job.Heartbeat},
	}}, nil
}
