package api

import (
	"context"
	"errors"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// offer adds what the caller can do to a run now. It tries each thing, so that none is offered
// which would be refused.
func (s *Server) offer(ctx context.Context, run *lifecycle.Run, detail *protocol.RunDetail) error {
	if run.State == lifecycle.AwaitingApproval {
		if err := s.offerAnswers(ctx, run, detail); err != nil {
			return err
		}
	}
	switch {
	case !callerOf(ctx).On(config.Operator, run.Record().Stack):
		return nil
	case !run.State.Final():
		if run.Cancel == nil {
			detail.Actions = append(detail.Actions, protocol.Cancel)
		}
		return nil
	case detail.FoundDrift(), run.Operation == lifecycle.Refresh && run.State == lifecycle.Succeeded && detail.Changed():
		if err := s.offerRevert(ctx, run, detail); err != nil {
			return err
		}
	}
	why, err := reasonOf(s.repeatable(ctx, run))
	if why == "" {
		detail.Actions = append(detail.Actions, protocol.Rerun)
	}
	return err
}

func (s *Server) offerAnswers(ctx context.Context, run *lifecycle.Run, detail *protocol.RunDetail) (err error) {
	caller, stack := callerOf(ctx), run.Record().Stack
	if !caller.On(config.Approver, stack) {
		return nil
	}
	var rejects bool
	detail.Unable, err = s.refusal(ctx, run.Stack, func(state *lifecycle.State) error {
		detail.Hold, rejects = state.HoldOn(run), state.RefuseRejection(run.ID, lifecycle.Approver{Name: caller.Name}) == nil
		// It comes last, as it changes the state.
		return approving(ctx, run)(state)
	})
	if detail.Unable == "" {
		detail.Actions = append(detail.Actions, protocol.Approve)
	}
	if rejects {
		detail.Actions = append(detail.Actions, protocol.Reject)
	}
	if run.Approval.Deadlock != "" && caller.On(config.Admin, stack) {
		detail.Actions = append(detail.Actions, protocol.Override)
	}
	return err
}

// approving is the caller's approval of a run's plan, which is refused if the plan has it already.
func approving(ctx context.Context, run *lifecycle.Run) func(*lifecycle.State) error {
	by := lifecycle.Approver{Name: personOf(ctx)}
	return func(state *lifecycle.State) error {
		if state.HasApproved(run, by) {
			return lifecycle.Refuse("you have approved it")
		}
		return state.Approve(run.ID, by)
	}
}

func (s *Server) offerRevert(ctx context.Context, check *lifecycle.Run, detail *protocol.RunDetail) (err error) {
	detail.Unable, err = s.refusal(ctx, check.Stack, func(state *lifecycle.State) error {
		switch last := state.Stack.FoundDrift(); {
		case last == "":
			return lifecycle.Refuse("the stack is no longer known to have drift")
		case last != check.ID:
			return lifecycle.Refuse("run %s is the last to have checked the whole stack", last)
		}
		_, err := state.Revert(personOf(ctx))
		return err
	})
	if detail.Unable == "" {
		detail.Actions = append(detail.Actions, protocol.Revert)
	}
	return err
}

// refusal returns why a stack would refuse an event, or "".
func (s *Server) refusal(ctx context.Context, stack string, event func(*lifecycle.State) error) (string, error) {
	return reasonOf(s.Store.Rehearse(ctx, stack, event))
}

// reasonOf tells a refusal from any other error.
func reasonOf(err error) (string, error) {
	if refusal, refused := errors.AsType[*lifecycle.Refusal](err); refused {
		return refusal.Reason, nil
	}
	return "", err
}
