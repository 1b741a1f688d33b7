package api

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (s *Server) cacheRoutes(g group) {
	register(g, route{"read-cache", "POST /attempts/{attempt}/cache/downloads", "Get a URL from which to read an entry of the cache", claimants}, s.readCache)
	register(g, route{"write-cache", "POST /attempts/{attempt}/cache/uploads", "Get a URL for a new entry of the cache", claimants}, s.writeCache)
}

// cacheObject returns the caller's run, and where it keeps an entry.
func (s *Server) cacheObject(ctx context.Context, entry protocol.CacheEntry) (*lifecycle.Run, string, error) {
	run, err := s.Store.Run(ctx, lifecycle.RunOf(runnerOf(ctx).Attempt.ID))
	if err != nil {
		return nil, "", err
	}
	settings := run.Revision.Target.Settings
	if run.Kind().ByHand || settings.Speed.NoCache {
		return nil, "", huma.Error403Forbidden("a session has no cache, nor has a stack with `cache: false`")
	}
	return run, objects.CacheKey(settings.Profile, s.Runners.CachePart(run), entry), nil
}

func (s *Server) readCache(ctx context.Context, in *call[protocol.CacheRead]) (protocol.UploadTarget, error) {
	run, object, err := s.cacheObject(ctx, in.Body.CacheEntry)
	if err == nil && in.Body.Remember && run.FillsCache() {
		_, err = s.Store.UpdateStack(ctx, run.Stack, func(state *lifecycle.State) error {
			state.UsedCache(string(in.Body.Kind), in.Body.Key)
			return nil
		})
	}
	if err != nil {
		return protocol.UploadTarget{}, err
	}
	url, err := s.Artifacts.DownloadURL(ctx, object)
	return protocol.UploadTarget{URL: url}, err
}

func (s *Server) writeCache(ctx context.Context, in *call[protocol.CacheWrite]) (protocol.UploadTarget, error) {
	run, object, err := s.cacheObject(ctx, in.Body.CacheEntry)
	if err != nil {
		return protocol.UploadTarget{}, err
	}
	if !run.FillsCache() {
		return protocol.UploadTarget{}, huma.Error403Forbidden("only a run that deploys a branch or a tag may write the cache")
	}
	url, err := s.Artifacts.UploadURL(ctx, object, in.Body.Size)
	return protocol.UploadTarget{URL: url}, err
}
