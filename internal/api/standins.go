package api

import (
	"context"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (s *Server) standInRoutes(g group) {
	r := route{"get-stand-ins", "POST /attempts/{attempt}/stand-ins", "Get stand-ins for encrypted secrets, in a preview of unmerged code", claimants}
	operation := r.operation(g.api, g.tag)
	operation.MaxBodyBytes = 2*protocol.MaxSealed + config.MaxFileSize
	registerWhole(g, r, operation, func(ctx context.Context, in *call[protocol.SealedSecrets]) (*body[protocol.OpenedSecrets], error) {
		opened, err := s.Runners.StandIns(ctx, runnerOf(ctx), in.Body)
		return &body[protocol.OpenedSecrets]{opened}, err
	})
}
