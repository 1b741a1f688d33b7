package control

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/selection"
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
	// checked is the tree whose settings are validated, and baseline the one whose
	// problems are not the request's doing.
	checked, baseline *selection.Tree
	// before and after are the entries where the request branched off and at its head,
	// by name. Both are empty if its copy of stackrun.yaml is broken or will never count.
	before, after map[string]config.Stack
	// stacks are the known ones by name, and changed the files that merging changes.
	stacks  map[string]lifecycle.Stack
	changed []selection.Path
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
	for _, step := range []func(context.Context, []lifecycle.Stack) error{p.readTrees, p.validate, p.prepareUses, p.noteSettings, p.addRows, p.addReveals, p.addDownstream} {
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
	if p.checked, p.baseline = p.merged, p.base; !p.head.OnDefaultBranch {
		return nil
	}
	if slices.ContainsFunc(config.FileNames, func(name string) bool { return trees[1].Differs(trees[0], name) && trees[1].Differs(trees[2], name) }) {
		// Only a merge of the contents would tell what the file then says.
		p.checked, p.baseline = trees[2], trees[1]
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
	planWith := func(tree *selection.Tree) (*plan, error) {
		pushed := *p.reading
		pushed.refs.Branches = maps.Clone(p.refs.Branches)
		pushed.refs.Branches[p.Branch], pushed.trees[mergedCommit] = mergedCommit, tree
		return pushed.plan(ctx, known)
	}
	after, err := planWith(p.checked)
	if err != nil {
		return err
	}
	for _, s := range after.sightings {
		switch i := slices.IndexFunc(known, func(k lifecycle.Stack) bool { return s.entry == nil && k.Name == s.name }); {
		case i < 0, p.before != nil && p.before[s.name].Dir == "":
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
	before, err := planWith(p.baseline)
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
