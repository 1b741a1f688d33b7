package api

func (s *Server) standInRoutes(group) {}
