package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/overview"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
)

type overviewQuery struct {
	Search     string `query:"q" doc:"Words that each have to be in a stack's name, folder, profile or repository."`
	Repository string `query:"repository" doc:"Only the stacks of this repository."`
	Show       string `query:"show" enum:"person,approval,failed,stopped,drifted,paused,frozen,stale,busy" doc:"Only the stacks that this filter takes or, by project, the projects that have one."`
	View       string `query:"view" enum:"list,projects" doc:"A list has what needs a person first. The view by project also says how far each stack is behind."`
	Page       int    `query:"page" minimum:"1" default:"1" doc:"Each has up to 50 stacks."`
}

// getOverview reads the catalog and the stacks of one page, however many there are.
func (s *Server) getOverview(ctx context.Context, in *overviewQuery) (o protocol.Overview, err error) {
	catalog, err := s.catalog(ctx)
	if err == nil {
		err = s.Store.Summarize(ctx, catalog)
	}
	if err != nil {
		return o, err
	}
	freezes, err := s.Store.Freezes(ctx)
	if err != nil {
		return o, err
	}
	o.Freezes = freezeViews(ctx, freezes, catalog)
	found, entries := s.entries(catalog, freezes, in)
	byProject, paginate := in.View == "projects", overview.ByUrgency
	if byProject {
		paginate = overview.ByProject
	}
	if in.Show == protocol.StaleFilter {
		s.noteOldSecrets(ctx, entries, found, nil, true)
	}
	pages := paginate(entries, in.Show)
	o.Pages = max(len(pages), 1)
	o.Page = min(in.Page, o.Pages)
	var names []string
	for i, page := range pages {
		if i+1 == o.Page {
			names, o.Skipped = page, o.Total
		}
		o.Total += len(page)
	}
	if in.Show != protocol.StaleFilter {
		s.noteOldSecrets(ctx, entries, found, names, false)
	}
	o.Counts, o.Active = overview.Count(entries), slices.ContainsFunc(entries, func(e overview.Entry) bool { return e.Run == lifecycle.Running })
	if o.Repositories, err = s.repositoryViews(ctx, s.repositoriesIn(ctx, catalog)); err != nil {
		return o, err
	}
	stacks := make([]lifecycle.Stack, len(names))
	o.Stacks = make([]protocol.PlacedStack, len(names))
	err = s.Store.Each(len(names), func(i int) (err error) {
		if stacks[i], err = s.Store.Stack(ctx, names[i]); err == nil {
			o.Stacks[i], err = s.placed(ctx, stacks[i], freezes)
		}
		entry := entries[slices.IndexFunc(entries, func(e overview.Entry) bool { return e.Name == names[i] })]
		o.Stacks[i].StaleSecrets, o.Stacks[i].Unchecked = entry.Stale, entry.Unchecked
		return err
	})
	if err != nil || !byProject {
		return o, err
	}
	o.Environments = overview.Columns(stacks)
	return o, s.addGaps(ctx, o, stacks, catalog)
}

// entries returns the stacks that a search finds, as the catalog and as the overview have them.
func (s *Server) entries(catalog []store.CatalogEntry, freezes lifecycle.Freezes, in *overviewQuery) ([]store.CatalogEntry, []overview.Entry) {
	found := slices.DeleteFunc(slices.Clone(catalog), func(e store.CatalogEntry) bool {
		return cmp.Or(in.Repository, e.Repository) != e.Repository || !overview.Matches(in.Search, e.Stack, e.Summary.Dir, e.Summary.ProfileName(), e.Repository)
	})
	now, entries := s.Store.Now(), make([]overview.Entry, len(found))
	for i, e := range found {
		entries[i] = overview.Entry{Name: e.Stack, Summary: e.Summary, Frozen: freezes.On(e.Stack, now) != nil}
	}
	return found, entries
}

func (s *Server) placed(ctx context.Context, stack lifecycle.Stack, freezes lifecycle.Freezes) (protocol.PlacedStack, error) {
	open, err := s.Store.RunsByID(ctx, stack.Open)
	if err != nil {
		return protocol.PlacedStack{}, err
	}
	placed := protocol.PlacedStack{Stack: s.openView(ctx, stack, open, freezes), Project: overview.Project(stack.Name), Environment: overview.Environment(stack)}
	if desired := stack.Desired; desired != nil && desired.Commit == placed.Commit {
		placed.Tag = desired.At.AnyTag()
	}
	return placed, nil
}

// addGaps says how far each stack of a page is behind. A stack that is not in the caller's catalog is no yardstick.
func (s *Server) addGaps(ctx context.Context, o protocol.Overview, stacks []lifecycle.Stack, catalog []store.CatalogEntry) error {
	heads := map[string]selection.Head{}
	for _, r := range o.Repositories {
		heads[r.Name] = selection.Head{Commit: r.Head, At: config.Source{Branch: r.DefaultBranch}}
	}
	shown, gaps := lifecycle.ByName(stacks), make([]*compare.Gap, len(stacks))
	err := s.Store.Each(len(stacks), func(i int) (err error) {
		from := stacks[i].Settings.PromoteFrom
		source, read := shown[from]
		if !read && from != "" && slices.ContainsFunc(catalog, func(e store.CatalogEntry) bool { return e.Stack == from }) {
			source, err = s.Store.Stack(ctx, from)
		}
		gaps[i] = compare.Standing(stacks[i], source, heads[stacks[i].Repository])
		return err
	})
	if err == nil {
		err = s.count(ctx, gaps...)
	}
	for i, gap := range gaps {
		if o.Stacks[i].Gap = gap; gap != nil {
			gap.Behind.Newest, gap.Ahead.Newest = nil, nil
		}
	}
	return err
}

// count completes the gaps whose commits dispatch has listed, and asks it for the others.
func (s *Server) count(ctx context.Context, gaps ...*compare.Gap) error {
	open := slices.DeleteFunc(slices.Clone(gaps), func(g *compare.Gap) bool { return g == nil || g.Question == nil })
	questions := make([]compare.Question, len(open))
	for i, gap := range open {
		questions[i] = *gap.Question
	}
	answers, err := s.Store.Ask(ctx, questions...)
	for i, answer := range answers {
		if answer != nil {
			open[i].Take(*answer)
		}
	}
	return err
}
