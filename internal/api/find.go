package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/estate"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// backfillBatch is how many stacks one request starts runs of.
const backfillBatch = 50

func (s *Server) findRoutes(g group) {
	register(g, route{"find-resources", "GET /found", "Find resources in every stack, with their last changes", viewers}, s.find)
	register(g, route{"get-resource-history", "GET /resource-history", "List a resource's changes and drift, newest first", viewers}, s.resourceHistory)
	register(g, route{"backfill", "POST /backfills", "Take the inventories that stacks lack, with no deploy", operators}, s.backfill)
}

type findQuery struct {
	Words      string `query:"q" maxLength:"2500" doc:"Parts of a name, type, cloud ID, ARN or tag, or a whole KEY=VALUE or URN. A resource has to have each. Double quotes keep spaces in one."`
	Stack      string `query:"stack" maxLength:"300" doc:"Only the resources of this stack, or of those that match this pattern."`
	Duplicates bool   `query:"duplicates" doc:"Only resources that another stack manages too."`
	Limit      int    `query:"limit" minimum:"1" maximum:"500" default:"50" doc:"The most resources to return."`
}

// within returns the stacks that the caller can see, with a test for those that a name or a pattern takes.
func (s *Server) within(ctx context.Context, pattern string) (names []string, takes func(string) bool, err error) {
	pattern = strings.TrimSpace(pattern)
	if pattern != "" && !config.IsPattern(pattern) {
		if _, err := s.stack(ctx, pattern); err != nil {
			return nil, nil, err
		}
	}
	catalog, err := s.catalog(ctx)
	for _, entry := range catalog {
		names = append(names, entry.Stack)
	}
	takes = func(name string) bool { return pattern == "" || name == pattern || config.Matches(pattern, name) }
	if err == nil && pattern != "" && !slices.ContainsFunc(names, takes) {
		err = huma.Error404NotFound(fmt.Sprintf("no stack matches %q; `stackrun stacks` lists them", pattern))
	}
	slices.Sort(names)
	return names, takes, err
}

func (s *Server) find(ctx context.Context, in *findQuery) (_ protocol.Found, err error) {
	search := estate.Search{Query: inventory.ParseQuery(in.Words), Duplicates: in.Duplicates, Limit: in.Limit}
	if search.Query.Empty() && !in.Duplicates {
		return protocol.Found{}, huma.Error400BadRequest("say what to look for: a name, a type, a cloud ID, an ARN, or a tag as KEY=VALUE")
	}
	if search.Stacks, search.Within, err = s.within(ctx, in.Stack); err != nil {
		return protocol.Found{}, err
	}
	return s.estate(ctx).Find(ctx, search)
}

type resourceQuery struct {
	Stack    string `query:"stack" required:"true" maxLength:"300" doc:"Its stack's name."`
	Resource string `query:"resource" required:"true" maxLength:"2500" doc:"Its name, URN, cloud ID or ARN. One that has been deleted needs one of the first two."`
	Before   string `query:"before" maxLength:"100" doc:"The next of the page before."`
}

func (s *Server) resourceHistory(ctx context.Context, in *resourceQuery) (protocol.ResourceHistory, error) {
	stack, err := s.stack(ctx, strings.TrimSpace(in.Stack))
	if err != nil {
		return protocol.ResourceHistory{}, err
	}
	name := strings.TrimSpace(in.Resource)
	history, err := s.estate(ctx).History(ctx, stack, name, in.Before)
	if ambiguous, ok := errors.AsType[*estate.Ambiguous](err); ok {
		return history, huma.Error400BadRequest(ambiguous.Error())
	}
	if err == nil && history.Resource == nil && len(history.Changes) == 0 && history.Next == "" && in.Before == "" {
		err = huma.Error404NotFound(fmt.Sprintf("stack %s has no resource %q, and no diff that is kept has one; `stackrun find` looks for a part of a name", stack.Name, name))
	}
	return history, err
}

func (s *Server) backfill(ctx context.Context, in *body[protocol.NewBackfill]) (protocol.Backfill, error) {
	done := protocol.Backfill{Runs: []protocol.Run{}}
	names, takes, err := s.within(ctx, in.Body.Stacks)
	if err != nil {
		return done, err
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !takes(name) || name <= in.Body.After })
	own := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !callerOf(ctx).On(config.Operator, name) })
	if len(own) == 0 && len(names) > 0 && in.Body.After == "" {
		return done, s.permit(ctx, names[0], "")
	}
	if len(own) > backfillBatch {
		own, done.Next = own[:backfillBatch], own[backfillBatch-1]
	}
	// One at a time, as each start contends for the record of capacity.
	for _, name := range own {
		var run *lifecycle.Run
		_, err := s.Store.UpdateStack(ctx, name, func(state *lifecycle.State) (err error) {
			run, err = state.Backfill(personOf(ctx))
			return err
		})
		if refusal, refused := errors.AsType[*lifecycle.Refusal](err); refused {
			done.Refused = append(done.Refused, refusal.Reason)
		} else if err != nil {
			return done, err
		} else if run != nil {
			done.Runs = append(done.Runs, runView(ctx, run))
		}
	}
	return done, nil
}
