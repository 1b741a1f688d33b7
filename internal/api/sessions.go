package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

type sessionInput struct {
	Run  string `path:"run" maxLength:"100"`
	Body protocol.SessionClaim
}

func (s *Server) sessionRoutes(api huma.API) {
	register(s, api, route{id: "open-session", pattern: "POST /sessions", summary: "Ask for a stack's slot, to run Pulumi by hand"},
		func(ctx context.Context, in *body[protocol.NewSession]) (protocol.Run, error) {
			return s.queue(ctx, in.Body.Stack, func(state *lifecycle.State) (*lifecycle.Run, error) {
				return state.OpenSession(in.Body.Command, personOf(ctx))
			})
		})
	register(s, api, route{id: "enter-session", pattern: "POST /sessions/{run}/entry", summary: "Take the slot, and get the stack's backend and passphrase"},
		func(ctx context.Context, in *sessionInput) (protocol.Session, error) {
			run, err := s.run(ctx, in.Run)
			if err != nil {
				return protocol.Session{}, err
			}
			return s.Runners.ClaimSession(ctx, run, personOf(ctx), in.Body.Nonce)
		})
}
