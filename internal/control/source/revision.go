package source

import (
	"context"
	"fmt"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/workspace"
)

// Revision works out what an entry of stackrun.yaml would deploy at a head. What is wrong
// with the repository is a [*selection.Fault]; passing is true if that may end without a push.
func (s *Snapshot) Revision(ctx context.Context, entry config.Stack, head selection.Head) (revision lifecycle.Revision, passing bool, err error) {
	tree, err := s.Tree(ctx, head.Commit)
	switch {
	case err == nil:
		revision, err = Revise(tree, entry, head, nil)
		return revision, false, err
	case entry.Source.Commit != "" && ctx.Err() == nil:
		// A mistyped SHA must not stop the whole repository, and Git servers do
		// not tell it apart from their own trouble. So it is asked for again.
		return revision, true, &selection.Fault{Message: fmt.Sprintf("the commit cannot be fetched; check that it was pushed (%v)", err)}
	default:
		return revision, false, err
	}
}

// Revise works out what an entry would deploy from a tree, whatever its rights. amend,
// if it is set, may change the project first.
func Revise(tree *selection.Tree, s config.Stack, head selection.Head, amend func(*selection.Project)) (lifecycle.Revision, error) {
	revision := lifecycle.Revision{Head: head, Info: Describe(tree)}
	project, err := selection.Locate(tree, s.Dir)
	if err != nil {
		return revision, err
	}
	if amend != nil {
		amend(&project)
	}
	if revision.Target, err = selection.NewTarget(s, project); err != nil {
		return revision, err
	}
	revision.Fingerprint, revision.Code, err = selection.Take(tree, project, revision.Target)
	return revision, err
}

// Describe returns what the commit of a tree says.
func Describe(tree *selection.Tree) lifecycle.CommitInfo {
	return lifecycle.CommitInfo{Subject: lifecycle.Clip(tree.Subject, 300), Author: lifecycle.Clip(tree.Author, 200)}
}

// Prepare reads the manifests of the projects in some folders together, so that the
// requests do not grow with the number of stacks.
func (s *Snapshot) Prepare(tree *selection.Tree, dirs []string) error {
	var projects []selection.Project
	for _, dir := range dirs {
		project, err := selection.Locate(tree, dir)
		if err == nil {
			projects = append(projects, project)
		} else if !selection.IsFault(err) {
			return err
		}
	}
	return s.deriver(tree).Prepare(projects)
}

// WithUses returns a revision that [Revise] has made, completed with what its manifests name
// and with some learned paths.
func (s *Snapshot) WithUses(tree *selection.Tree, revision lifecycle.Revision, learned []selection.Path) (lifecycle.Revision, error) {
	settings := revision.Target.Settings
	project, err := selection.Locate(tree, settings.Dir)
	if err != nil {
		return revision, err
	}
	derived, err := s.deriver(tree).Derive(project)
	if err != nil {
		return revision, err
	}
	revision.Derived, revision.Underived = derived.Patterns, derived.Partial
	revision.Fingerprint.Uses, err = selection.TakeUses(tree, selection.Uses{Derived: derived.Patterns, Learned: learned}, settings.Ignore)
	return revision, err
}

// Uses returns only the Uses of an entry's fingerprint.
func (s *Snapshot) Uses(tree *selection.Tree, entry config.Stack, learned []selection.Path) (string, error) {
	revision, err := s.WithUses(tree, lifecycle.Revision{Target: selection.Target{Settings: entry}}, learned)
	return revision.Fingerprint.Uses, err
}

func (s *Snapshot) deriver(tree *selection.Tree) *workspace.Deriver {
	if s.derivers[tree] == nil {
		s.derivers[tree] = workspace.NewDeriver(tree)
	}
	return s.derivers[tree]
}
