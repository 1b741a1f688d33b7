package api

import (
	"context"

	"github.com/stackrun/stackrun/internal/protocol"
)

func (s *Server) trailRoutes(g group) {
	register(g, route{"get-trail-terms", "POST /attempts/{attempt}/trail", "Get what it takes to look up who caused drift", claimants},
		func(ctx context.Context, _ *call[protocol.None]) (protocol.TrailTerms, error) {
			return s.Runners.TrailTerms(ctx, runnerOf(ctx))
		})
}
