package api

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/activity"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

type deliveriesQuery struct {
	Repository string `query:"repository" maxLength:"300" doc:"Only this repository's deliveries."`
	Commit     string `query:"commit" doc:"Only those that brought this commit of the repository: a SHA, or its first 4 or more characters."`
	Before     string `query:"before" maxLength:"100" doc:"Only deliveries older than the one with this ID."`
	Limit      int    `query:"limit" minimum:"1" maximum:"50" default:"25" doc:"The most deliveries to return."`
}

func (s *Server) historyRoutes(g group) {
	audit := route{"list-acts", "GET /audit", "List who did what, newest first", viewers}
	registerWhole(g, audit, audit.operation(g.api, g.tag), s.listActs)
	register(g, route{"list-deliveries", "GET /deliveries", "List webhooks, newest first, with why each did or did not start a run", viewers}, s.listDeliveries)
}

func (s *Server) listDeliveries(ctx context.Context, in *deliveriesQuery) ([]protocol.Delivery, error) {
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
	deliveries, err := s.deliveries(ctx, repositories, in)
	if err != nil {
		return nil, err
	}
	return activity.ExplainDeliveries(ctx, s.Store, deliveries, sightOf(ctx))
}

func (s *Server) deliveries(ctx context.Context, repositories []string, in *deliveriesQuery) (found []store.Delivery, err error) {
	if in.Commit == "" {
		return s.Store.Deliveries(ctx, repositories, in.Before, in.Limit)
	}
	commit, err := s.commit(ctx, repositories[0], in.Commit)
	if err != nil {
		return nil, err
	}
	readings, err := s.Store.ReadingsOf(ctx, repositories[0], commit)
	for _, reading := range readings {
		served, listErr := s.Store.DeliveriesOf(ctx, repositories[0], reading)
		found, err = append(found, served...), errors.Join(err, listErr)
	}
	found = slices.DeleteFunc(found, func(d store.Delivery) bool { return in.Before != "" && d.ID >= in.Before })
	slices.SortFunc(found, func(a, b store.Delivery) int { return strings.Compare(b.ID, a.ID) })
	return found[:min(len(found), in.Limit)], err
}

func sightOf(ctx context.Context) activity.Sight {
	if callerOf(ctx).Everywhere(config.Viewer) {
		return nil
	}
	return func(stack string) bool { return sees(ctx, stack) }
}
