package api

import (
	"context"
	"fmt"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
)

const finishOperation = "finish-attempt"

// call is a runner's request about its attempt.
type call[T any] struct {
	Attempt string `path:"attempt" maxLength:"100" doc:"An attempt's ID."`
	Body    T
}

func (s *Server) runnerRoutes(g group) {
	register(g, route{"claim-attempt", "POST /attempts/{attempt}/claim", "Claim an attempt and get its job", anyone},
		func(ctx context.Context, in *call[protocol.Claim]) (protocol.Job, error) {
			return s.Runners.Claim(ctx, in.Attempt, in.Body)
		})
	register(g, route{"heartbeat", "POST /attempts/{attempt}/heartbeat", "Report progress and hear of a cancel", claimants},
		func(ctx context.Context, in *call[lifecycle.Progress]) (protocol.Directive, error) {
			return s.Runners.Progress(ctx, runnerOf(ctx), in.Body)
		})
	register(g, route{"upload", "POST /attempts/{attempt}/uploads", "Get a URL for one artifact", claimants}, s.upload)
	register(g, route{"get-plan", "POST /attempts/{attempt}/plan", "Get a URL for the plan that was approved", claimants}, s.savedPlan)
	register(g, route{"get-applied", "POST /attempts/{attempt}/applied", "Get a URL for the diff of what earlier attempts changed", claimants}, s.appliedDiff)
	register(g, route{finishOperation, "POST /attempts/{attempt}/result", "Report how an attempt ended", claimants},
		func(ctx context.Context, in *call[lifecycle.Result]) (protocol.None, error) {
			return protocol.None{}, s.Runners.Finish(ctx, runnerOf(ctx), in.Body)
		})
	register(g, route{"next-attempt", "POST /attempts/{attempt}/next", "Ask for another attempt, after this one's result", waiters},
		func(ctx context.Context, _ *call[protocol.None]) (protocol.Next, error) {
			return s.Runners.Next(ctx, waiterOf(ctx))
		})
}

func (s *Server) upload(ctx context.Context, in *call[protocol.Upload]) (protocol.UploadTarget, error) {
	attempt := runnerOf(ctx).Attempt.ID
	key := map[protocol.ArtifactKind]string{
		protocol.ArtifactLog:       objects.LogKey(attempt, in.Body.Chunk),
		protocol.ArtifactDiff:      objects.DiffKey(attempt),
		protocol.ArtifactOutputs:   objects.OutputsKey(attempt),
		protocol.ArtifactResources: objects.ResourcesKey(attempt),
		protocol.ArtifactInventory: objects.InventoryKey(attempt),
		protocol.ArtifactDetails:   objects.DetailsKey(attempt),
		protocol.ArtifactPlan:      objects.PlanKey(attempt),
	}[in.Body.Kind]
	if most := in.Body.Kind.MaxSize(); in.Body.Size > int64(most) {
		return protocol.UploadTarget{}, huma.Error422UnprocessableEntity(fmt.Sprintf("a %s may have %d bytes at most", in.Body.Kind, most))
	}
	url, err := s.Artifacts.UploadURL(ctx, key, in.Body.Size)
	return protocol.UploadTarget{URL: url}, err
}

func (s *Server) savedPlan(ctx context.Context, _ *call[protocol.None]) (protocol.UploadTarget, error) {
	saved := runnerOf(ctx).SavedPlan
	if saved == "" {
		return protocol.UploadTarget{}, huma.Error404NotFound("the run has no saved plan")
	}
	url, err := s.Artifacts.DownloadURL(ctx, objects.PlanKey(saved))
	return protocol.UploadTarget{URL: url}, err
}

func (s *Server) appliedDiff(ctx context.Context, _ *call[protocol.None]) (protocol.UploadTarget, error) {
	applied := runnerOf(ctx).AppliedDiff
	if applied == "" {
		return protocol.UploadTarget{}, huma.Error404NotFound("no earlier attempt of the run stored its changes")
	}
	url, err := s.Artifacts.DownloadURL(ctx, objects.DiffKey(applied))
	return protocol.UploadTarget{URL: url}, err
}
