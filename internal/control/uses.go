package control

import (
	"context"
	"errors"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/workspace"
)

// manifests works out what stacks use in the trees of one reading.
type manifests map[*selection.Tree]*workspace.Deriver

func (m manifests) of(tree *selection.Tree) *workspace.Deriver {
	if m[tree] == nil {
		m[tree] = workspace.NewDeriver(tree)
	}
	return m[tree]
}

// prepare reads the manifests of the projects in some folders together, so that the
// requests do not grow with the number of stacks.
func (m manifests) prepare(tree *selection.Tree, dirs []string) error {
	var projects []selection.Project
	for _, dir := range dirs {
		project, err := selection.Locate(tree, dir)
		if err == nil {
			projects = append(projects, project)
		} else if !isFault(err) {
			return err
		}
	}
	return m.of(tree).Prepare(projects)
}

// use returns a revision that [revise] has made, completed with what its manifests name
// and with some learned paths.
func (m manifests) use(tree *selection.Tree, revision lifecycle.Revision, learned []selection.Path) (lifecycle.Revision, error) {
	settings := revision.Target.Settings
	project, err := selection.Locate(tree, settings.Dir)
	if err != nil {
		return revision, err
	}
	derived, err := m.of(tree).Derive(project)
	if err != nil {
		return revision, err
	}
	revision.Derived, revision.Underived = derived.Patterns, derived.Partial
	revision.Fingerprint.Uses, err = selection.TakeUses(tree, selection.Uses{Derived: derived.Patterns, Learned: learned}, settings.Ignore)
	return revision, err
}

// digest returns only the Uses of an entry's fingerprint.
func (m manifests) digest(tree *selection.Tree, s config.Stack, learned []selection.Path) (string, error) {
	revision, err := m.use(tree, lifecycle.Revision{Target: selection.Target{Settings: s}}, learned)
	return revision.Fingerprint.Uses, err
}

func isFault(err error) bool {
	_, is := errors.AsType[*selection.Fault](err)
	return is
}

// addUses completes the plan's revisions, by what each stack had learned at the start
// of the reading. known holds the stacks by name.
func (r *reading) addUses(p *plan, known map[string]lifecycle.Stack) error {
	stacks, dirs := p.settingsByName(), map[string][]string{}
	for _, s := range p.sightings {
		if s.Revision == nil {
			continue
		}
		commit := s.Revision.Commit
		dirs[commit] = append(dirs[commit], s.entry.Dir)
		if source := stacks[s.entry.PromoteFrom]; source != nil {
			dirs[commit] = append(dirs[commit], source.Dir)
		}
	}
	for commit, dirs := range dirs {
		if err := r.manifests.prepare(r.trees[commit], dirs); err != nil {
			return err
		}
	}
	for i := range p.sightings {
		s := &p.sightings[i]
		if s.Revision == nil {
			continue
		}
		stack := known[s.name]
		if err := r.bringTo(stack.Reads, &s.Observation); err != nil {
			return err
		}
		s.unchanged = stack.Desired != nil && stack.Desired.Fingerprint == s.Revision.Fingerprint
	}
	return nil
}

// bringTo takes an observation's revision under an edition of a stack's paths.
func (r *reading) bringTo(reads lifecycle.Reads, o *lifecycle.Observation) (err error) {
	tree := r.trees[o.Revision.Commit]
	o.Revision.Edition, o.Absent = reads.Edition(), selection.Paths{}
	for _, learned := range reads.Learned {
		o.Absent[learned.Path] = len(tree.Under(learned.Path.Name())) == 0
	}
	*o.Revision, err = r.manifests.use(tree, *o.Revision, reads.Paths())
	return err
}

// prepareUses does for a request what [reading.addUses] begins with.
func (p *proposal) prepareUses(ctx context.Context, known []lifecycle.Stack) error {
	trusted, err := p.trusted(ctx, known)
	if err != nil {
		return err
	}
	var dirs []string
	for _, s := range trusted {
		dirs = append(dirs, s.Dir)
	}
	if err := p.manifests.prepare(p.base, dirs); err != nil {
		return err
	}
	for _, s := range p.after {
		dirs = append(dirs, s.Dir)
	}
	p.stacks = byName(known)
	return p.manifests.prepare(p.merged, dirs)
}

// revise is [revise] with all that the stack is known to use.
func (p *proposal) revise(tree *selection.Tree, s config.Stack, head selection.Head, amend func(*selection.Project)) (lifecycle.Revision, error) {
	revision, err := revise(tree, s, head, amend)
	if err != nil {
		return revision, err
	}
	revision.Learned = p.stacks[revision.Target.Name()].Paths()
	return p.manifests.use(tree, revision, revision.Learned)
}

// coverRequest makes a review stack's fingerprint cover every file that the request
// changes. Its code may read any of them, and nothing is learned from unmerged code.
func (p *proposal) coverRequest(revision *lifecycle.Revision) (err error) {
	if p.changed == nil {
		p.changed = selection.Differences(p.base, p.merged)
	}
	uses := selection.Uses{Derived: revision.Derived, Learned: slices.Concat(revision.Learned, p.changed)}
	revision.Fingerprint.Uses, err = selection.TakeUses(p.merged, uses, revision.Target.Settings.Ignore)
	return err
}

func byName(stacks []lifecycle.Stack) map[string]lifecycle.Stack {
	named := make(map[string]lifecycle.Stack, len(stacks))
	for _, stack := range stacks {
		named[stack.Name] = stack
	}
	return named
}
