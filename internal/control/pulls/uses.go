package pulls

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// prepareUses reads the manifests of all the projects that the request may change.
func (p *pullPlanner) prepareUses(ctx context.Context, known []lifecycle.Stack) error {
	trusted, err := p.trusted(ctx, known)
	if err != nil {
		return err
	}
	var dirs []string
	for _, s := range trusted {
		dirs = append(dirs, s.Dir)
	}
	if err := p.Snapshot.Prepare(p.base, dirs); err != nil {
		return err
	}
	for _, s := range p.after {
		dirs = append(dirs, s.Dir)
	}
	p.stacks = lifecycle.ByName(known)
	return p.Snapshot.Prepare(p.merged, dirs)
}

// revise is [source.Revise] with all that the stack is known to use, and with its inputs.
func (p *pullPlanner) revise(tree *selection.Tree, s config.Stack, head selection.Head, amend func(*selection.Project)) (lifecycle.Revision, error) {
	revision, err := source.Revise(tree, s, head, amend)
	if err != nil {
		return revision, err
	}
	// The tree may be a merge's, or another branch's.
	revision.Info = source.Describe(p.Snapshot.Fetched(p.Head))
	stack := p.stacks[revision.Target.Name()]
	// A request cannot choose a value, but it can drop one by dropping its input.
	revision = revision.With(stack.ValuesFor(s))
	revision.Learned = stack.Paths()
	return p.Snapshot.WithUses(tree, revision, revision.Learned)
}

// coverRequest makes a review stack's fingerprint cover every file that the request
// changes. Its code may read any of them, and nothing is learned from unmerged code.
func (p *pullPlanner) coverRequest(revision *lifecycle.Revision) (err error) {
	if p.changed == nil {
		p.changed = selection.Differences(p.base, p.merged)
	}
	uses := selection.Uses{Derived: revision.Derived, Learned: slices.Concat(revision.Learned, p.changed)}
	revision.Fingerprint.Uses, err = selection.TakeUses(p.merged, uses, revision.Target.Settings.Ignore)
	return err
}
