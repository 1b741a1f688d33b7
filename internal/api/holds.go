package api

import (
	"context"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (s *Server) holdRoutes(g group) {
	register(g, route{"pause-stack", "POST /pauses", "Keep a stack from deploying", operators},
		s.hold(func(state *lifecycle.State, by, reason string) error {
			state.Pause(by, reason)
			return nil
		}))
	register(g, route{"resume-stack", "POST /resumptions", "Lift a stack's pause, or else its pin", operators},
		s.hold(func(state *lifecycle.State, by, _ string) error { return state.Resume(by) }))
	register(g, route{"roll-back-stack", "POST /rollbacks", "Plan redeploying an earlier run, and pin the stack", operators}, s.rollBack)
}

func (s *Server) hold(event func(state *lifecycle.State, by, reason string) error) func(context.Context, *body[protocol.Pause]) (protocol.Stack, error) {
	return func(ctx context.Context, in *body[protocol.Pause]) (protocol.Stack, error) {
		state, err := s.change(ctx, in.Body.Stack, func(state *lifecycle.State) error {
			return event(state, personOf(ctx), in.Body.Reason)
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

// rollbackTarget returns the run that is named, or else the stack's default.
func (s *Server) rollbackTarget(ctx context.Context, request protocol.Rollback) (*lifecycle.Run, error) {
	stack, err := s.stack(ctx, request.Stack)
	id := request.Run
	if err == nil && id == "" {
		id, err = stack.RollbackTarget(s.Store.History(ctx, stack.Name))
	}
	if err != nil {
		return nil, err
	}
	return s.run(ctx, id)
}
