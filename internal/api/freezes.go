package api

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

func (s *Server) freezeRoutes(g group) {
	register(g, route{"list-freezes", "GET /freezes", "List the freezes", viewers}, s.listFreezes)
	register(g, route{"freeze-stacks", "POST /freezes", "Hold the deploys of every stack that matches a pattern", operators}, s.freeze)
	register(g, route{"thaw-stacks", "POST /thaws", "Lift a freeze", operators}, s.thaw)
}

func (s *Server) listFreezes(ctx context.Context, _ *struct{}) ([]protocol.Freeze, error) {
	freezes, err := s.Store.Freezes(ctx)
	// Every page asks, and most of the time there is none.
	if err != nil || len(freezes) == 0 {
		return []protocol.Freeze{}, err
	}
	catalog, err := s.catalog(ctx)
	return freezeViews(ctx, freezes, catalog), err
}

// freezeViews returns the freezes that the caller can see, whose catalog it takes.
func freezeViews(ctx context.Context, freezes lifecycle.Freezes, catalog []store.CatalogEntry) []protocol.Freeze {
	views := []protocol.Freeze{}
	for _, freeze := range freezes {
		if view := freezeView(freeze, catalog); len(view.Stacks) > 0 || callerOf(ctx).Throughout(config.Viewer, freeze.Pattern) {
			views = append(views, view)
		}
	}
	return views
}

func freezeView(freeze lifecycle.Freeze, catalog []store.CatalogEntry) protocol.Freeze {
	view := protocol.Freeze{Freeze: freeze, Stacks: []string{}}
	for _, entry := range catalog {
		if config.Matches(freeze.Pattern, entry.Stack) {
			view.Stacks = append(view.Stacks, entry.Stack)
		}
	}
	slices.Sort(view.Stacks)
	return view
}

// permitPattern is [Server.permit] for all the stacks that a pattern could match.
func (s *Server) permitPattern(ctx context.Context, pattern string) error {
	if err := (config.Rights{{Stacks: []string{pattern}}}).Check(); err != nil {
		return huma.Error400BadRequest(err.Error())
	}
	if !config.IsPattern(pattern) && !sees(ctx, pattern) {
		// It is answered as every other route answers for a stack that the caller cannot see.
		_, err := s.stack(ctx, pattern)
		return err
	}
	if !callerOf(ctx).Throughout(config.Operator, pattern) {
		return s.forbid(ctx, lifecycle.Act{}, "that takes the role %s on every stack that %s could match", config.Operator, pattern)
	}
	return nil
}

func (s *Server) freeze(ctx context.Context, in *body[protocol.NewFreeze]) (protocol.Freeze, error) {
	pattern, reason := in.Body.Pattern, strings.TrimSpace(in.Body.Reason)
	if err := s.permitPattern(ctx, pattern); err != nil {
		return protocol.Freeze{}, err
	}
	// A slip in a name must not leave someone believing that a stack is frozen.
	if !config.IsPattern(pattern) {
		if _, err := s.stack(ctx, pattern); err != nil {
			return protocol.Freeze{}, err
		}
	}
	if reason == "" {
		return protocol.Freeze{}, huma.Error400BadRequest(fmt.Sprintf("the reason is empty; say why %s is frozen, for those whose deploys will wait", pattern))
	}
	freeze, err := s.Store.Freeze(ctx, lifecycle.Freeze{Pattern: pattern, Reason: reason, Request: lifecycle.Request{By: personOf(ctx)}, Until: in.Body.Until.UTC()})
	if err != nil {
		return protocol.Freeze{}, err
	}
	return s.afterFreeze(ctx, freeze)
}

func (s *Server) thaw(ctx context.Context, in *body[protocol.Thaw]) (protocol.Freeze, error) {
	if err := s.permitPattern(ctx, in.Body.Pattern); err != nil {
		return protocol.Freeze{}, err
	}
	freeze, err := s.Store.Thaw(ctx, in.Body.Pattern, personOf(ctx))
	if err != nil {
		return protocol.Freeze{}, err
	}
	return s.afterFreeze(ctx, freeze)
}

// afterFreeze says what has become of the deploys under a freeze that has begun or ended.
func (s *Server) afterFreeze(ctx context.Context, freeze lifecycle.Freeze) (protocol.Freeze, error) {
	// Dispatch does this too, but the answer cannot wait for that.
	if err := s.Store.ServeFreezes(ctx); err != nil {
		slog.WarnContext(ctx, "telling the stacks of a freeze", "error", err)
	}
	catalog, err := s.catalog(ctx)
	if err != nil {
		return protocol.Freeze{}, err
	}
	view := freezeView(freeze, catalog)
	deploys := make([][]protocol.Run, len(view.Stacks))
	err = s.Store.Each(len(deploys), func(i int) error {
		stack, err := s.Store.Stack(ctx, view.Stacks[i])
		if err != nil {
			return err
		}
		open, err := s.Store.RunsByID(ctx, stack.Open)
		if err == nil {
			deploys[i] = openDeploys(ctx, open)
		}
		return err
	})
	view.Deploys = slices.Concat(deploys...)
	return view, err
}
