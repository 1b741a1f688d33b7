package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
)

const (
	maxNotes      = 30
	maxDownstream = 50
	// mergedCommit stands for the commit that merging would make.
	mergedCommit = "merged"
)

// proposal works out what merging a request would change. What a stack may do is
// taken from the default branch alone; of the request's own settings, only what
// [config.Stack.Proposed] lets through is used.
type proposal struct {
	*pullReading
	pull.Reading
	// revisions holds what each row runs, by its record's name.
	revisions map[string]*lifecycle.Revision
	head      selection.Head
	fork      string

	base, merged *selection.Tree
	// before and after are the entries where the request branched off and at its head,
	// by name. Both are empty if it leaves stackrun.yaml alone.
	before, after map[string]config.Stack
}

func (r *pullReading) propose(ctx context.Context) (pull.Reading, map[string]*lifecycle.Revision, error) {
	target, exists := r.refs.Head(config.Source{Branch: r.pull.Branch})
	if !r.pull.Open || !exists {
		// What was shown stays as it was.
		closed := r.known.Reading
		closed.Open, closed.Merged, closed.Rows = false, r.pull.Merged, nil
		return closed, nil, nil
	}
	p := &proposal{pullReading: r, head: target, revisions: map[string]*lifecycle.Revision{}, Reading: pull.Reading{
		Open: true, Fork: r.pull.Fork, Head: r.pull.Head, Branch: r.pull.Branch, Base: target.Commit,
	}}
	p.head.Commit = r.pull.Head
	known, err := r.Store.Stacks(ctx, r.repository.Name)
	if err != nil {
		return p.Reading, nil, err
	}
	known = ordinary(known)
	for _, step := range []func(context.Context, []lifecycle.Stack) error{p.readTrees, p.validate, p.addRows, p.addDownstream} {
		if err := step(ctx, known); err != nil {
			return p.Reading, nil, err
		}
	}
	return p.Reading, p.revisions, nil
}

func (p *proposal) note(format string, args ...any) {
	if len(p.Notes) < maxNotes {
		p.Notes = append(p.Notes, lifecycle.Clip(fmt.Sprintf(format, args...), 600))
	}
}

func (p *proposal) readTrees(ctx context.Context, _ []lifecycle.Stack) (err error) {
	if p.fork, err = p.host.MergeBase(ctx, p.repository.Name, p.pull, p.Base); err != nil {
		return fmt.Errorf("finding where the request left %s: %w", p.Branch, err)
	}
	var trees [3]*selection.Tree
	for i, commit := range []string{p.Base, p.fork, p.Head} {
		if trees[i], err = p.tree(ctx, commit); err != nil {
			return err
		}
	}
	p.base, p.merged = trees[0], trees[0].Changed(trees[1], trees[2])
	if !p.head.OnDefaultBranch {
		return nil
	}
	before, _, err := entriesOf(trees[1])
	if err != nil {
		return err
	}
	after, valid, err := entriesOf(trees[2])
	if valid {
		p.before, p.after = before, after
	}
	return err
}

// entriesOf returns the entries of a tree's settings by their stacks' names, leaving
// out those that have no project.
func entriesOf(tree *selection.Tree) (entries map[string]config.Stack, valid bool, err error) {
	settings, err := selection.ReadSettings(tree)
	if _, invalid := errors.AsType[config.Problems](err); invalid {
		return nil, false, nil
	}
	entries = map[string]config.Stack{}
	for _, s := range settings.Stacks {
		project, locateErr := selection.Locate(tree, s.Dir)
		if _, isFault := errors.AsType[*selection.Fault](locateErr); locateErr == nil {
			entries[selection.Target{Settings: s, Project: project.Name}.Name()] = s
		} else if !isFault {
			return nil, false, locateErr
		}
	}
	return entries, err == nil, err
}

// validate checks the merge as a push of it would be checked, and keeps the problems
// that the target branch does not have already.
func (p *proposal) validate(ctx context.Context, known []lifecycle.Stack) error {
	pushed := *p.reading
	pushed.refs.Branches = maps.Clone(p.refs.Branches)
	pushed.refs.Branches[p.Branch], pushed.trees[mergedCommit] = mergedCommit, p.merged
	after, err := pushed.plan(ctx, known)
	if err != nil {
		return err
	}
	for _, s := range after.sightings {
		switch i := slices.IndexFunc(known, func(k lifecycle.Stack) bool { return s.entry == nil && k.Name == s.name }); {
		case i < 0:
		case s.Hold.Renamed && !s.Hold.Shared:
			p.note("After merging, %s: %s. The new stack will not deploy until its state has been renamed too.", s.name, s.Hold.Reason)
		case known[i].Settings.DestroyOnRemove && !s.Hold.Renamed:
			p.note("Merging removes %s, and DESTROYS its resources after an approval.", s.name)
		default:
			p.note("After merging, %s: %s.", s.name, s.Hold.Reason)
		}
	}
	if len(after.problems) == 0 {
		return nil
	}
	before, err := p.plan(ctx, known)
	if err != nil {
		return err
	}
	for _, problem := range after.problems {
		had := slices.ContainsFunc(before.problems, func(old config.Problem) bool { return old.Message == problem.Message })
		if !had && len(p.Problems) < maxProblems {
			p.Problems = append(p.Problems, problem)
		}
	}
	return nil
}

// trusted returns the entries of the default branch, or else the last good ones.
func (p *proposal) trusted(ctx context.Context, known []lifecycle.Stack) ([]config.Stack, error) {
	settings, err := p.settings(ctx)
	if _, invalid := errors.AsType[config.Problems](err); !invalid {
		return settings.Stacks, err
	}
	var stacks []config.Stack
	for _, stack := range known {
		stacks = append(stacks, stack.Settings)
	}
	return stacks, nil
}

// follows reports whether merging would deploy an entry.
func (p *proposal) follows(s config.Stack) bool {
	head, _ := p.refs.Head(s.Source)
	return head.At.Branch == p.Branch
}

func (p *proposal) addRows(ctx context.Context, known []lifecycle.Stack) error {
	trusted, err := p.trusted(ctx, known)
	if err != nil {
		return err
	}
	listed := map[string]bool{}
	for _, s := range trusted {
		name, err := p.addListed(ctx, s)
		if _, isFault := errors.AsType[*selection.Fault](err); err != nil && !isFault {
			return err
		}
		listed[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(p.after)) {
		if _, had := p.before[name]; !had && !listed[name] && p.follows(p.after[name]) {
			if err := p.addNew(name, p.after[name]); err != nil {
				return err
			}
		}
	}
	return nil
}

// addListed adds the rows of a trusted entry, if the request changes it. A fault needs
// no row: [proposal.validate] has reported any that is the request's doing.
func (p *proposal) addListed(ctx context.Context, s config.Stack) (name string, err error) {
	current, err := revise(p.base, s, p.head, nil)
	if _, isFault := errors.AsType[*selection.Fault](err); err != nil && !isFault {
		return "", err
	} else if err == nil {
		name = current.Target.Name()
	}
	proposed, ignored := s, []string(nil)
	if before, had := p.before[name]; had && p.after != nil {
		after, has := p.after[name]
		if !has {
			return name, nil
		}
		proposed, ignored = s.Proposed(before, after)
	}
	if !p.follows(s) {
		return name, nil
	}
	revision, err := revise(p.merged, proposed, p.head, func(project *selection.Project) {
		if s.Backend == "" && project.Backend != current.Target.Backend {
			project.Backend, ignored = current.Target.Backend, append(ignored, "backend.url")
		}
	})
	if err != nil || (name != "" && revision.Target.Name() != name) || (revision.Fingerprint == current.Fingerprint && len(ignored) == 0) {
		return name, err
	}
	name = revision.Target.Name()
	if len(ignored) > 0 {
		p.note("%s is previewed without this request's changes to its %s, which take effect once it is merged.", name, strings.Join(ignored, ", "))
	}
	p.addRow(revision, config.Previewed, name)
	if s.Review && !p.Fork && p.pull.Number > 0 {
		err = p.addReview(ctx, revision)
	}
	return name, err
}

// addNew adds the row of a stack that only the request lists.
func (p *proposal) addNew(name string, s config.Stack) error {
	s.Backend, s.Policy = "", config.Policy{}
	revision, err := revise(p.merged, s, p.head, func(project *selection.Project) { project.Backend = "" })
	if _, isFault := errors.AsType[*selection.Fault](err); isFault {
		return nil
	} else if err != nil {
		return err
	}
	target := &revision.Target
	if target.Settings.Profile, err = p.installation.ProfileFor(config.Added, p.repository.Name, target.Project+"/"+s.ShortName()); err != nil {
		p.note("%s is new, and is not previewed: %v.", name, err)
	} else {
		p.addRow(revision, config.Added, name)
	}
	return nil
}

// addReview adds the review stack that a previewed stack is the template of.
func (p *proposal) addReview(ctx context.Context, revision lifecycle.Revision) (err error) {
	template, suffix := revision.Target.Name(), fmt.Sprintf("-pr-%d", p.pull.Number)
	s := &revision.Target.Settings
	merge := lifecycle.Merge{Template: s.ShortName()}
	if s.Stack += suffix; s.Name != "" {
		s.Name += suffix
	}
	name := revision.Target.Name()
	if s.Profile, err = p.installation.ProfileFor(config.Reviewed, p.repository.Name, revision.Target.Project+"/"+s.ShortName()); err != nil {
		p.note("%s gets no review stack: %v.", template, err)
		return nil
	}
	other, err := p.Store.Stack(ctx, name)
	if err == nil && !other.Gone && (other.Pull != p.known.Key || other.Repository != p.repository.Name) {
		p.note("%s gets no review stack: the name %s is taken.", template, name)
		return nil
	} else if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	revision.Merge = &merge
	p.addRow(revision, config.Reviewed, template)
	return nil
}

// addRow adds a row whose record runs a revision, less all that would make that
// record act by itself. asked is the name by which a comment asks for it again.
func (p *proposal) addRow(revision lifecycle.Revision, way config.Unmerged, asked string) {
	row := pull.Row{Stack: revision.Target.Name(), Review: way == config.Reviewed, Round: p.known.Round(asked)}
	merge := lifecycle.Merge{Way: way, Base: p.Base, Fork: p.fork, Ref: p.pull.Ref, Round: row.Round}
	s := &revision.Target.Settings
	s.Approval, s.Windows, s.DependsOn, s.PromoteFrom = config.Approval{}, nil, nil, ""
	s.Drift, s.Schedules, s.TTL, s.DestroyOnRemove = nil, nil, 0, false
	if row.Review {
		merge.Template = revision.Merge.Template
		s.Create, s.TTL, s.Policy.NeverDelete = new(true), cmp.Or(s.ReviewTTL, config.DefaultReviewTTL), nil
		s.Options.Targets, s.Options.Replace, s.Options.ExpectNoChanges = nil, nil, false
	}
	revision.Merge = &merge
	if _, err := p.installation.Permit(revision.Use(p.repository.Name)); err != nil {
		p.note("%s does not run: %v.", row.Stack, err)
	} else if len(p.Rows) == pull.MaxRows {
		p.More++
	} else if record := p.known.Record(row); p.revisions[record] == nil {
		p.Rows, p.revisions[record] = append(p.Rows, row), &revision
	}
}

// addDownstream lists the stacks that may run after those that the request changes.
func (p *proposal) addDownstream(ctx context.Context, _ []lifecycle.Stack) error {
	var changed []string
	for _, row := range p.Rows {
		changed = append(changed, row.Stack)
	}
	all, err := p.Store.Below(ctx, changed...)
	if err == nil {
		p.Downstream = all[len(changed):min(len(all), len(changed)+maxDownstream)]
	}
	return err
}
