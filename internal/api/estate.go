package api

import "github.com/stackrun/stackrun/internal/control/estate"

func (s *Server) estate() estate.Reader { return estate.Reader{Store: s.Store, Artifacts: s.Artifacts} }
