package api

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (s *Server) holdRoutes(g group) {
	register(g, route{"pause-stack", "POST /pauses", "Keep a stack from deploying", operators}, s.hold(pause))
	register(g, route{"resume-stack", "POST /resumptions", "Lift a stack's pause, or the pin of one that has only been rolled back", operators}, s.hold(resume))
	register(g, route{"unpin-stack", "POST /unpinnings", "Lift the pin of a rollback or a hotfix", operators}, s.hold(unpin))
	register(g, route{"roll-back-stack", "POST /rollbacks", "Plan redeploying an earlier run, and pin the stack", operators}, s.rollBack)
}

func pause(state *lifecycle.State, by string, request protocol.Pause) error {
	state.Pause(by, request.Reason)
	return nil
}

func resume(state *lifecycle.State, by string, request protocol.Pause) error {
	if !request.KeepPin {
		return state.Resume(by)
	}
	state.Unpause(by)
	return nil
}

func unpin(state *lifecycle.State, by string, _ protocol.Pause) error {
	state.Unpin(by)
	return nil
}

// hold returns a handler that puts or lifts a hold, and answers with the deploys that are then open.
func (s *Server) hold(event func(*lifecycle.State, string, protocol.Pause) error) func(context.Context, *body[protocol.Pause]) (protocol.Stack, error) {
	return func(ctx context.Context, in *body[protocol.Pause]) (protocol.Stack, error) {
		freezes, err := s.Store.Freezes(ctx)
		if err != nil {
			return protocol.Stack{}, err
		}
		state, err := s.change(ctx, in.Body.Stack, func(state *lifecycle.State) error { return event(state, personOf(ctx), in.Body) })
		if err != nil {
			return protocol.Stack{}, err
		}
		view := stackView(state.Stack)
		view.Frozen, view.Deploys = freezes.On(view.Name, s.Store.Now()), openDeploys(ctx, state.Runs)
		return view, nil
	}
}

func openDeploys(ctx context.Context, runs []*lifecycle.Run) []protocol.Run {
	return runViews(ctx, slices.DeleteFunc(slices.Clone(runs), func(r *lifecycle.Run) bool { return r.State.Final() || !r.Kind().Deploys }))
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
