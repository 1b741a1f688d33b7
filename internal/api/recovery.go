package api

import (
	"context"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (s *Server) recoveryRoutes(g group) {
	register(g, route{"recover-stack", "POST /recoveries", "Say what became of interrupted creates", admins}, s.recover)
	register(g, route{"restore-stack", "POST /restorations", "Plan putting a state back; the run then awaits approval", admins}, s.restore)
}

func (s *Server) recover(ctx context.Context, in *body[protocol.Recovery]) (protocol.Recovered, error) {
	var run *lifecycle.Run
	state, err := s.change(ctx, in.Body.Stack, func(state *lifecycle.State) (err error) {
		run, err = state.Recover(in.Body.Import, in.Body.Forget, personOf(ctx))
		return err
	})
	if err != nil {
		return protocol.Recovered{}, err
	}
	recovered := protocol.Recovered{Stack: stackView(state.Stack)}
	if run != nil {
		recovered.Run = new(runView(ctx, run))
	}
	return recovered, nil
}

func (s *Server) restore(ctx context.Context, in *body[protocol.Restoration]) (protocol.Run, error) {
	before, err := s.restorePoint(ctx, in.Body)
	if err != nil {
		return protocol.Run{}, err
	}
	return s.queue(ctx, in.Body.Stack, func(state *lifecycle.State) (*lifecycle.Run, error) {
		if in.Body.Run == "" {
			return state.RestoreLatest(before, personOf(ctx))
		}
		return state.Restore(before, personOf(ctx))
	})
}

// restorePoint returns the run that is named, or else the stack's default.
func (s *Server) restorePoint(ctx context.Context, request protocol.Restoration) (*lifecycle.Run, error) {
	stack, err := s.stack(ctx, request.Stack)
	if err != nil {
		return nil, err
	}
	if request.Run != "" {
		return s.run(ctx, request.Run)
	}
	recent, err := s.Store.Runs(ctx, request.Stack, "", 100)
	if err != nil {
		return nil, err
	}
	return stack.RestoreTarget(recent)
}
