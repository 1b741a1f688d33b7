package api

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/control/estate"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/overview"
	"github.com/stackrun/stackrun/internal/protocol"
)

// StackPair names two stacks. It is exported because huma reads no embedded struct that is not.
type StackPair struct {
	First  string `query:"first" required:"true" maxLength:"300" doc:"The name of a stack, as a rule the one that code reaches first."`
	Second string `query:"second" required:"true" maxLength:"300" doc:"The name of the other."`
}

type comparisonQuery struct {
	StackPair
	All    bool   `query:"all" doc:"Also list the resources and properties that hold secrets, or differ only in names and IDs."`
	Search string `query:"q" doc:"Words that each have to be in a listed resource's type or names, or in the path of a property."`
	Page   int    `query:"page" minimum:"1" default:"1" doc:"The page of resources."`
	Limit  int    `query:"limit" minimum:"1" maximum:"50000" default:"100" doc:"The most resources on a page. A page has fewer if they are large."`
	Size   int    `query:"size" minimum:"1" maximum:"2500" default:"300" doc:"The most KiB of resources on a page. Each page is compared afresh, so whoever wants all should ask for large ones."`
	Brief  bool   `query:"brief" doc:"Compare only the commits, which is much less work."`
}

func (s *Server) comparisonRoutes(g group) {
	register(g, route{"compare-stacks", "GET /comparison", "Compare two stacks' commits, config, providers and resources", viewers}, s.compareStacks)
	register(g, route{"compare-commits", "GET /comparison/commits", "List the commits that only one of two stacks has deployed", viewers},
		func(ctx context.Context, in *StackPair) (compare.Gap, error) {
			_, gap, err := s.gapBetween(ctx, *in)
			return gap, err
		})
}

func (s *Server) gapBetween(ctx context.Context, in StackPair) (stacks [2]lifecycle.Stack, gap compare.Gap, err error) {
	for i, name := range []string{in.First, in.Second} {
		if stacks[i], err = s.stack(ctx, name); err != nil {
			return stacks, gap, err
		}
	}
	if in.First == in.Second {
		return stacks, gap, huma.Error400BadRequest(fmt.Sprintf("both stacks are %s; name another to compare it with", in.First))
	}
	gap = compare.Between(stacks[0], stacks[1])
	err = s.count(ctx, &gap)
	return stacks, gap, err
}

func (s *Server) compareStacks(ctx context.Context, in *comparisonQuery) (c protocol.Comparison, err error) {
	stacks, gap, err := s.gapBetween(ctx, in.StackPair)
	if err != nil {
		return c, err
	}
	c.Commits = gap
	for i, view := range []*protocol.ComparedStack{&c.First, &c.Second} {
		open, err := s.Store.RunsByID(ctx, stacks[i].Open)
		if err != nil {
			return c, err
		}
		*view = comparedStack(stacks[i], s.openView(ctx, stacks[i], open, lifecycle.Freezes{}).States)
	}
	if in.Brief {
		return c, nil
	}
	var sides [2]compare.Side
	err = s.Store.Each(len(sides), func(i int) (err error) {
		sides[i], err = s.side(ctx, stacks[i])
		return err
	})
	if err != nil {
		return c, err
	}
	first, second := sides[0], sides[1]
	c.Config, c.Providers = compare.Config(first, second), compare.Providers(first, second)
	c.Notes = slices.Concat(sideNotes(stacks[0], first), sideNotes(stacks[1], second))
	if first.Inventory != nil && second.Inventory != nil {
		c.Resources = comparedResources(first, second, in)
	}
	return c, nil
}

func (s *Server) side(ctx context.Context, stack lifecycle.Stack) (compare.Side, error) {
	side := compare.Side{Stack: stack.Settings.ShortName(), Environment: overview.Environment(stack)}
	if stack.Desired != nil {
		side.Project = stack.Desired.Target.Project
	}
	if resources, err := s.estate(ctx).Inventory(ctx, stack); err == nil {
		side.Inventory = &resources
	} else if !errors.Is(err, estate.ErrNone) {
		return side, err
	}
	if details, err := s.estate(ctx).Details(ctx, stack); err == nil {
		side.Details = &details
	} else if !errors.Is(err, estate.ErrNone) {
		return side, err
	}
	return side, nil
}

func comparedStack(stack lifecycle.Stack, states []string) protocol.ComparedStack {
	view := protocol.ComparedStack{Name: stack.Name, State: stack.Health(), States: states, Repository: stack.Repository, Version: max(stack.Inventory.Attempt, stack.Outputs)}
	if deployed := stack.Deployed; deployed != nil {
		view.Commit, view.Deployed, view.DeployedBy = deployed.Commit, deployed.At, deployed.Run
	}
	return view
}

// sideNotes says what is not known of a stack, or may no longer be so.
func sideNotes(stack lifecycle.Stack, side compare.Side) (notes []string) {
	note := func(format string) { notes = append(notes, fmt.Sprintf(format, stack.Name)) }
	const remedy = "; `stackrun run %[1]s inventory` reads its state, and changes nothing"
	switch {
	case side.Inventory == nil && !stack.Exists() && !stack.Settings.PreviewOnly:
		note("%s is not deployed, so it has nothing to compare")
	case side.Inventory == nil:
		note("the resources, config and providers of %s are not stored" + remedy)
	case side.Details == nil:
		note("the config and providers of %s, and the inputs of its resources, are not stored" + remedy)
	default:
		if stack.Inventory.Stale {
			note("the state of %s may have changed since it was last read" + remedy)
		} else if !side.KnowsInputs() {
			note("the inputs of the resources of %s are not stored; its next deploy stores them, unless they are too large")
		}
		if side.Details.Config == nil && stack.Deployed != nil {
			note("the config of %s is not stored" + remedy)
		} else if side.Details.Config == nil {
			note("%s is not deployed, so it has no config to compare")
		}
	}
	if stack.Dirty {
		note("a deploy of %s is under way or did not finish, so its resources may not be those of its commit")
	}
	return notes
}

func comparedResources(first, second compare.Side, in *comparisonQuery) *protocol.ComparedResources {
	tally, listed := compare.Resources(first, second, in.All)
	listed = slices.DeleteFunc(listed, func(r compare.Resource) bool {
		texts := []string{r.Type, r.First, r.Second}
		for _, property := range r.Properties {
			texts = append(texts, property.Path)
		}
		return !overview.Matches(in.Search, texts...)
	})
	pages := compare.Pages(listed, in.Limit, in.Size<<10)
	r := &protocol.ComparedResources{Tally: tally, Page: min(in.Page, len(pages)), Pages: len(pages), Total: len(listed)}
	r.Listed, r.Skipped = append([]compare.Resource{}, pages[r.Page-1]...), len(slices.Concat(pages[:r.Page-1]...))
	return r
}
