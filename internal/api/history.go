package api

import (
	"context"
	"errors"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/activity"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

type deliveriesQuery struct {
	Repository string `query:"repository" maxLength:"300" doc:"Only this repository's deliveries."`
	Commit     string `query:"commit" doc:"Only those that brought this commit of the repository: a SHA, or its first 4 or more characters."`
	Before     string `query:"before" maxLength:"100" doc:"Only deliveries older than the one with this ID, or than where a Next-Before header says."`
	Limit      int    `query:"limit" minimum:"1" maximum:"50" default:"25" doc:"The most deliveries to return."`
}

type deliveriesPage struct {
	Next string `header:"Next-Before" doc:"Given as before, it asks for the next page. The last page has none. If you see only some stacks, a page that is not the last may be short or empty."`
	Body []protocol.Delivery
}

func (s *Server) historyRoutes(g group) {
	audit := route{"list-acts", "GET /audit", "List who did what, newest first", viewers}
	registerWhole(g, audit, audit.operation(g.api, g.tag), s.listActs)
	deliveries := route{"list-deliveries", "GET /deliveries", "List webhooks, newest first, with why each did or did not start a run", viewers}
	registerWhole(g, deliveries, deliveries.operation(g.api, g.tag), s.listDeliveries)
}

func (s *Server) listDeliveries(ctx context.Context, in *deliveriesQuery) (*deliveriesPage, error) {
	repositories, err := s.repositories(ctx)
	switch {
	case err != nil:
		return nil, err
	case in.Repository != "":
		name, err := findRepository(repositories, in.Repository)
		if err != nil {
			return nil, err
		}
		repositories = []string{name}
	case in.Commit != "":
		return nil, huma.Error400BadRequest("a commit belongs to a repository; name that too")
	case callerOf(ctx).Everywhere(config.Viewer):
		repositories = append(slices.Clip(repositories), "")
	}
	query := activity.DeliveryQuery{Repositories: repositories, Limit: in.Limit}
	if query.Before, err = s.Store.Place(ctx, in.Before); errors.Is(err, store.ErrNotFound) {
		return nil, huma.Error400BadRequest("that page of deliveries is no longer known; begin again with the newest")
	} else if err == nil && in.Commit != "" {
		query.Commit, err = s.commit(ctx, repositories[0], in.Commit)
	}
	if err != nil {
		return nil, err
	}
	page := &deliveriesPage{}
	page.Body, page.Next, err = activity.ListDeliveries(ctx, s.Store, query, sightOf(ctx))
	return page, err
}

func sightOf(ctx context.Context) activity.Sight {
	if callerOf(ctx).Everywhere(config.Viewer) {
		return nil
	}
	return func(stack string) bool { return sees(ctx, stack) }
}
