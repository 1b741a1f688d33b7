package api

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/overview"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

// stackQuery names a stack in the query, since proxies disagree about a slash
// that is escaped in a path.
type stackQuery struct {
	Stack string `query:"stack" required:"true" maxLength:"300" doc:"Its name."`
}

func (s *Server) stackRoutes(g group) {
	register(g, route{"list-stacks", "GET /stacks", "List the stacks", viewers}, s.listStacks)
	register(g, route{"get-overview", "GET /overview", "Count the stacks by state, and list a page of them", viewers}, s.getOverview)
	register(g, route{"explain-stack", "GET /explanation", "Say why the last push did or did not run a stack", viewers}, s.explain)
	register(g, route{"get-outputs", "GET /outputs", "Get a stack's outputs, with secrets masked", viewers}, s.outputs)
	register(g, route{"list-resources", "GET /resources", "List the resources that a stack's last write left, with their dependencies", viewers}, s.resources)
	s.comparisonRoutes(g)
}

// stack returns a stack, or a 404 that names those like it.
func (s *Server) stack(ctx context.Context, name string) (lifecycle.Stack, error) {
	stack, err := s.Store.Stack(ctx, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return stack, err
	} else if err == nil && !stack.Record().Previews() && sees(ctx, name) {
		return stack, s.permit(ctx, name, "")
	}
	stack = lifecycle.Stack{}
	catalog, err := s.catalog(ctx)
	if err != nil {
		return stack, err
	}
	if len(catalog) == 0 {
		return stack, huma.Error404NotFound(fmt.Sprintf("there is no stack %q, nor any other; see `stackrun repos`", name))
	}
	names := make([]string, len(catalog))
	for i, entry := range catalog {
		names[i] = entry.Stack
	}
	return stack, huma.Error404NotFound(fmt.Sprintf("there is no stack %q; %s", name, config.Suggest(name, names, "`stackrun stacks` lists them")))
}

func (s *Server) listStacks(ctx context.Context, _ *struct{}) ([]protocol.Stack, error) {
	stacks, err := s.Store.Stacks(ctx, "")
	if err != nil {
		return nil, err
	}
	stacks = slices.DeleteFunc(stacks, func(stack lifecycle.Stack) bool { return !sees(ctx, stack.Name) })
	freezes, err := s.Store.Freezes(ctx)
	if err != nil {
		return nil, err
	}
	views := make([]protocol.Stack, len(stacks))
	err = s.Store.Each(len(stacks), func(i int) error {
		open, err := s.Store.RunsByID(ctx, stacks[i].Open)
		if err == nil {
			views[i] = s.fullView(ctx, stacks[i], open, freezes)
		}
		return err
	})
	overview.NameHolders(views)
	return views, err
}

// catalog lists the stacks that the caller can see.
func (s *Server) catalog(ctx context.Context) ([]store.CatalogEntry, error) {
	catalog, err := s.Store.Catalog(ctx, "")
	return slices.DeleteFunc(catalog, func(entry store.CatalogEntry) bool { return !sees(ctx, entry.Stack) }), err
}

func (s *Server) explain(ctx context.Context, in *stackQuery) (protocol.Explanation, error) {
	stack, err := s.stack(ctx, in.Stack)
	if err != nil {
		return protocol.Explanation{}, err
	}
	decision := stack.Decision
	e := protocol.Explanation{Commit: decision.Commit, At: decision.At, Reason: stack.LastReason()}
	e.Starts = slices.DeleteFunc([]lifecycle.Operation{lifecycle.Preview, lifecycle.Drift}, func(o lifecycle.Operation) bool { return !stack.Starts(o) })
	if decision.Run != "" {
		run, err := s.Store.Run(ctx, decision.Run)
		if err != nil {
			return e, err
		}
		e.Run = new(runView(ctx, run))
	}
	open, err := s.Store.RunsByID(ctx, stack.Open)
	if err != nil {
		return e, err
	}
	freezes, err := s.Store.Freezes(ctx)
	if err != nil {
		return e, err
	}
	e.Stack, e.Open, e.Watching = s.fullView(ctx, stack, open, freezes), runViews(ctx, open), watching(stack)
	if drift := stack.Drift; drift != nil {
		e.Drift = &protocol.Drift{Run: drift.Run, Since: drift.Since, Places: len(drift.Keys), HeldBack: drift.HeldBack}
	}
	for _, timer := range stack.Timers {
		e.Schedules = append(e.Schedules, protocol.Schedule{Operation: timer.Operation, Cron: timer.Expression, Zone: cmp.Or(timer.Zone, "UTC"), Next: timer.Next, Last: timer.Last})
	}
	if e.Notes, err = s.notes(ctx, stack, e.Stack); err != nil {
		return e, err
	}
	e.Repository, err = s.repository(ctx, stack.Repository)
	return e, err
}

func (s *Server) outputs(ctx context.Context, in *stackQuery) (map[string]json.RawMessage, error) {
	return leftBehind(ctx, s, in.Stack, "outputs", objects.OutputsKey, map[string]json.RawMessage{})
}

func (s *Server) resources(ctx context.Context, in *stackQuery) ([]change.Node, error) {
	return leftBehind(ctx, s, in.Stack, "resources", objects.ResourcesKey, []change.Node{})
}

// leftBehind reads what a stack's last write stored. Before there was one, value stays as it is.
func leftBehind[T any](ctx context.Context, s *Server, name, what string, key func(attempt string) string, value T) (T, error) {
	stack, err := s.stack(ctx, name)
	if err != nil || stack.Outputs == "" {
		return value, err
	}
	data, err := s.Artifacts.Get(ctx, key(stack.Outputs))
	if errors.Is(err, objects.ErrNotFound) || (err == nil && json.Unmarshal(data, &value) != nil) {
		return value, huma.Error404NotFound(fmt.Sprintf("the %s are not stored; `stackrun run %s refresh` stores them again", what, stack.Name))
	}
	return value, err
}
