package api

import (
	"context"

	"github.com/stackrun/stackrun/internal/control/estate"
)

func (s *Server) estate(ctx context.Context) estate.Reader {
	return estate.Reader{Store: s.Store, Artifacts: s.Artifacts, Sees: func(stack string) bool { return sees(ctx, stack) }}
}
