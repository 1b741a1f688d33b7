package pushes

import (
	"context"
	"errors"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
)

// settingsByName returns the settings of the listed stacks.
func (p *plan) settingsByName() map[string]*config.Stack {
	stacks := map[string]*config.Stack{}
	for _, s := range p.updates {
		if s.entry != nil {
			stacks[s.name] = s.entry
		}
	}
	return stacks
}

// link resolves and checks the names by which the stacks refer to others.
func (r *Planner) link(ctx context.Context, p *plan) (err error) {
	found := map[string]*lifecycle.Stack{}
	problems := selection.Link(p.settingsByName(), func(name string) ([]string, bool) {
		if _, asked := found[name]; !asked {
			stack, getErr := r.Store.Stack(ctx, name)
			found[name] = nil
			if getErr == nil && stack.Repository != r.Repository.Name && !stack.Gone {
				found[name] = &stack
			} else if !errors.Is(getErr, store.ErrNotFound) {
				err = errors.Join(err, getErr)
			}
		}
		if found[name] == nil {
			return nil, false
		}
		return found[name].Watched(), true
	})
	for _, problem := range problems {
		p.refuse(problem.Line, problem.Message)
		// The cure may be a push to another repository.
		p.unusable, p.provisional = true, true
	}
	return err
}

// addNeeds works out, for each promoted stack, what its source would prove with the same
// commit. Comparing each one's own code would fail wherever they watch different files.
func (r *Planner) addNeeds(p *plan, known map[string]lifecycle.Stack) error {
	for _, s := range p.updates {
		if s.Revision == nil {
			continue
		}
		i, listed := p.places[s.entry.PromoteFrom]
		if !listed {
			continue
		}
		from := &p.updates[i]
		needs, err := r.needs(r.Snapshot.Fetched(s.Revision.Commit), s.Revision.Head, *from.entry, known[from.name].Reads)
		if err != nil {
			return err
		}
		if needs != "" {
			s.Revision.Needs, from.promoted = needs, append(from.promoted, s.Revision)
		}
	}
	return nil
}

// needs returns the proof that a stack would earn with a commit, or "" if it cannot deploy that.
func (r *Planner) needs(tree *selection.Tree, head selection.Head, entry config.Stack, reads lifecycle.Reads) (string, error) {
	needed, err := source.Revise(tree, entry, head, nil)
	if err == nil {
		needed, err = r.Snapshot.WithUses(tree, needed, reads.Paths())
	}
	if selection.IsFault(err) {
		return "", nil
	}
	needed.Edition = reads.Edition()
	return needed.Proof(), err
}

// concerned returns the stacks that have to hear of refs which they have heard before:
// those whose paths have changed or that have questions, and both sides of a promotion that this bears on.
func (p *plan) concerned(known map[string]lifecycle.Stack) map[string]bool {
	names := map[string]bool{}
	for _, s := range p.updates {
		stack := known[s.name]
		if stack.Outdated() || stack.Asking {
			names[s.name] = true
		}
		if s.Revision != nil && stack.Desired != nil && s.Revision.Needs != stack.Desired.Needs {
			names[s.name], names[s.entry.PromoteFrom] = true, true
		}
	}
	return names
}

// waves returns the updates in groups, each of which has to be told before the next:
// a stack must not find its upstream idle only because that has yet to hear, nor its
// source without a proof. Removals come last, once any stack that takes over from one is on record.
func (p *plan) waves() [][]stackUpdate {
	depths := selection.Depths(p.settingsByName())
	waves := make([][]stackUpdate, 1)
	var removed []stackUpdate
	for _, s := range p.updates {
		for len(waves) <= depths[s.name] {
			waves = append(waves, nil)
		}
		if s.entry == nil {
			removed = append(removed, s)
		} else {
			waves[depths[s.name]] = append(waves[depths[s.name]], s)
		}
	}
	return append(waves, removed)
}
