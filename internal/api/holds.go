package api

import (
	"context"
	"fmt"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (s *Server) holdRoutes(g group) {
	register(g, route{"pause-stack", "POST /pauses", "Keep a stack from deploying", operators},
		s.hold(func(state *lifecycle.State, by, reason string) { state.Pause(by, reason) }))
	register(g, route{"resume-stack", "POST /resumptions", "Lift a stack's pause, or else its pin", operators},
		s.hold(func(state *lifecycle.State, by, _ string) { state.Resume(by) }))
	register(g, route{"roll-back-stack", "POST /rollbacks", "Plan redeploying an earlier run, and pin the stack", operators}, s.rollBack)
}

func (s *Server) hold(event func(state *lifecycle.State, by, reason string)) func(context.Context, *body[protocol.Pause]) (protocol.Stack, error) {
	return func(ctx context.Context, in *body[protocol.Pause]) (protocol.Stack, error) {
		state, err := s.change(ctx, in.Body.Stack, func(state *lifecycle.State) error {
			event(state, personOf(ctx), in.Body.Reason)
			return nil
		})
		if err != nil {
			return protocol.Stack{}, err
		}
		return stackView(state.Stack), nil
	}
}

func (s *Server) rollBack(ctx context.Context, in *body[protocol.Rollback]) (protocol.Run, error) {
	to, err := s.rollbackTarget(ctx, in.Body)
	if err != nil {
		return protocol.Run{}, err
	}
	return s.queue(ctx, in.Body.Stack, func(state *lifecycle.State) (*lifecycle.Run, error) {
		return state.Rollback(to, lifecycle.RunRequest{By: personOf(ctx), Emergency: in.Body.Emergency})
	})
}

// rollbackTarget returns the run that is named. Otherwise it is the last good one after
// a deploy that failed, and else the one before what is deployed.
func (s *Server) rollbackTarget(ctx context.Context, request protocol.Rollback) (*lifecycle.Run, error) {
	stack, err := s.stack(ctx, request.Stack)
	switch {
	case err != nil:
		return nil, err
	case request.Run != "":
		return s.run(ctx, request.Run)
	case stack.Deployed == nil:
		return nil, huma.Error409Conflict(fmt.Sprintf("stack %s is not deployed; name the run to go back to", stack.Name))
	case stack.Dirty:
		return s.run(ctx, stack.Deployed.Run)
	}
	const pages, size = 10, 100
	passed, before := false, ""
	for range pages {
		runs, err := s.Store.Runs(ctx, stack.Name, before, size)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			// Leaving rollbacks out lets a second one go further back, rather than undo the first.
			if before = run.ID; !run.Delivered() || run.Stack != stack.Name || run.Purpose == lifecycle.Rollback || run.Purpose == lifecycle.Revert {
				continue
			}
			if run.Revision.Fingerprint == stack.Deployed.Fingerprint {
				passed = true
			} else if passed {
				return run, nil
			}
		}
		if len(runs) < size {
			break
		}
	}
	return nil, huma.Error409Conflict(fmt.Sprintf("none of the last runs of %s deployed anything older; name one from `stackrun runs %[1]s`", stack.Name))
}
