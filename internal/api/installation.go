package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/activity"
	"github.com/stackrun/stackrun/internal/control/repos"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

func (s *Server) installationRoutes(g group) {
	register(g, route{"list-repositories", "GET /repositories", "List the repositories, with their problems", viewers}, s.listRepositories)
	register(g, route{"connect-repository", "POST /connections", "Create a repository's webhook on its Git host", owners},
		func(ctx context.Context, in *body[protocol.NewConnection]) (protocol.Connection, error) {
			// This stands even if the webhook is then refused.
			if in.Body.Recreated {
				if err := s.Setup.Accept(ctx, in.Body.Repository); err != nil {
					return protocol.Connection{}, err
				}
				if err := s.Store.Audit(ctx, lifecycle.Act{By: personOf(ctx), Action: "accept re-created repository", Detail: in.Body.Repository}); err != nil {
					return protocol.Connection{}, err
				}
			}
			connection, err := s.Setup.Connect(ctx, in.Body)
			if err == nil {
				err = s.Store.Audit(ctx, lifecycle.Act{By: personOf(ctx), Action: "connect repository", Detail: connection.Repository})
			}
			return connection, err
		})
	register(g, route{"check-installation", "GET /findings", "Check the secrets, repositories and webhooks", owners},
		func(ctx context.Context, _ *struct{}) ([]protocol.Finding, error) { return s.Setup.Check(ctx) })
	register(g, route{"get-description", "GET /openapi.json", "Get this document", anyone},
		func(context.Context, *struct{}) (json.RawMessage, error) { return json.Marshal(g.api.OpenAPI()) })
	register(g, route{"get-activity", "GET /activity", "List what is still going on", viewers},
		func(ctx context.Context, _ *struct{}) (protocol.Activity, error) {
			repositories, err := s.repositories(ctx)
			if err != nil {
				return protocol.Activity{}, err
			}
			pending, err := activity.Pending(ctx, s.Store, repositories, sightOf(ctx))
			return protocol.Activity{Pending: pending}, err
		})
}

func (s *Server) repository(ctx context.Context, name string) (protocol.Repository, error) {
	record, err := s.Store.Repository(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return protocol.Repository{}, err
	}
	view := protocol.Repository{
		Name: name, DefaultBranch: record.DefaultBranch, Head: record.Head,
		Problems: append([]config.Problem{}, record.Problems...), Error: record.Error,
	}
	if !record.Read.IsZero() {
		view.Read = &record.Read
	}
	installation := s.Installation.Current()
	listed, installed := installation.Repository(name)
	if !installed {
		view.Error = "it is not in the installation file"
		return view, nil
	}
	known, err := s.Store.Identity(ctx, installation.Hosts[listed.Host], listed.Name)
	if known.Name != listed.Name {
		view.MovedTo = known.Name
	}
	if known.Usurper != "" {
		view.Error = (&repos.Replaced{Listed: listed.Name, Identity: known}).Error()
	}
	return view, err
}

// repositories names those that the caller can see: all that have a stack which they can.
func (s *Server) repositories(ctx context.Context) (names []string, err error) {
	var catalog []store.CatalogEntry
	if !callerOf(ctx).Everywhere(config.Viewer) {
		catalog, err = s.catalog(ctx)
	}
	return s.repositoriesIn(ctx, catalog), err
}

// repositoriesIn is [Server.repositories] for whoever has read the caller's catalog already.
func (s *Server) repositoriesIn(ctx context.Context, catalog []store.CatalogEntry) (names []string) {
	all := callerOf(ctx).Everywhere(config.Viewer)
	for _, repository := range s.Installation.Current().Repositories {
		if all || slices.ContainsFunc(catalog, func(entry store.CatalogEntry) bool { return entry.Repository == repository.Name }) {
			names = append(names, repository.Name)
		}
	}
	return names
}

func findRepository(names []string, name string) (string, error) {
	if i := slices.IndexFunc(names, func(known string) bool { return strings.EqualFold(known, name) }); i >= 0 {
		return names[i], nil
	}
	return "", huma.Error404NotFound(fmt.Sprintf("there is no repository %q; `stackrun repos` lists them", name))
}

// named returns a repository that the caller can see.
func (s *Server) named(ctx context.Context, name string) (protocol.Repository, error) {
	names, err := s.repositories(ctx)
	if err == nil {
		name, err = findRepository(names, name)
	}
	if err != nil {
		return protocol.Repository{}, err
	}
	return s.repository(ctx, name)
}

func (s *Server) listRepositories(ctx context.Context, _ *struct{}) ([]protocol.Repository, error) {
	names, err := s.repositories(ctx)
	if err != nil {
		return nil, err
	}
	return s.repositoryViews(ctx, names)
}

func (s *Server) repositoryViews(ctx context.Context, names []string) ([]protocol.Repository, error) {
	views := make([]protocol.Repository, len(names))
	return views, s.Store.Each(len(names), func(i int) (err error) {
		views[i], err = s.repository(ctx, names[i])
		return err
	})
}
