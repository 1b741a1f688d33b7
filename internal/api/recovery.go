package api

import (
	"context"
	"fmt"
	"slices"

	"github.com/danielgtaylor/huma/v2"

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
		recovered.Run = new(runView(run))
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

// restorePoint returns the run that is named, or else the last to have saved one.
func (s *Server) restorePoint(ctx context.Context, request protocol.Restoration) (*lifecycle.Run, error) {
	if _, err := s.stack(ctx, request.Stack); err != nil {
		return nil, err
	}
	if request.Run != "" {
		return s.run(ctx, request.Run)
	}
	runs, err := s.Store.Runs(ctx, request.Stack, "", 100)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(runs, func(r *lifecycle.Run) bool { return r.RestorePoint != "" }); i >= 0 {
		return runs[i], nil
	}
	// A first deploy saves none, but Pulumi keeps a copy of what it wrote.
	if i := slices.IndexFunc(runs, (*lifecycle.Run).Wrote); i >= 0 {
		return runs[i], nil
	}
	return nil, huma.Error409Conflict(fmt.Sprintf("none of the last runs of %s saved a restore point; name an older one", request.Stack))
}
