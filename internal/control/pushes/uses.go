package pushes

import (
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// addUses completes the plan's revisions, by what each stack had learned at the start
// of the reading. known holds the stacks by name.
func (r *Planner) addUses(p *plan, known map[string]lifecycle.Stack) error {
	stacks, dirs := p.settingsByName(), map[string][]string{}
	for _, s := range p.updates {
		if s.Revision == nil {
			continue
		}
		commit := s.Revision.Commit
		dirs[commit] = append(dirs[commit], s.entry.Dir)
		if from := stacks[s.entry.PromoteFrom]; from != nil {
			dirs[commit] = append(dirs[commit], from.Dir)
		}
	}
	for commit, dirs := range dirs {
		if err := r.Snapshot.Prepare(r.Snapshot.Fetched(commit), dirs); err != nil {
			return err
		}
	}
	for i := range p.updates {
		s := &p.updates[i]
		if s.Revision == nil {
			continue
		}
		stack := known[s.name]
		if err := r.bringTo(stack.Reads, &s.Observation); err != nil {
			return err
		}
		s.unchanged = stack.Desired != nil && stack.Desired.Fingerprint == s.Revision.With(stack.Desired.Values).Fingerprint
	}
	return nil
}

// bringTo takes an observation's revision under an edition of a stack's paths.
func (r *Planner) bringTo(reads lifecycle.Reads, o *lifecycle.Observation) (err error) {
	tree := r.Snapshot.Fetched(o.Revision.Commit)
	o.Revision.Edition, o.Absent = reads.Edition(), selection.Paths{}
	for _, learned := range reads.Learned {
		o.Absent[learned.Path] = len(tree.Under(learned.Path.Name())) == 0
	}
	*o.Revision, err = r.Snapshot.WithUses(tree, *o.Revision, reads.Paths())
	return err
}
