package control

import (
	"context"
	"errors"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
)

// settingsByName returns the settings of the listed stacks.
func (p *plan) settingsByName() map[string]*config.Stack {
	stacks := map[string]*config.Stack{}
	for _, s := range p.sightings {
		if s.entry != nil {
			stacks[s.name] = s.entry
		}
	}
	return stacks
}

// link resolves and checks the names by which the stacks refer to others.
func (r *reading) link(ctx context.Context, p *plan) (err error) {
	found := map[string]*lifecycle.Stack{}
	problems := selection.Link(p.settingsByName(), func(name string) ([]string, bool) {
		if _, asked := found[name]; !asked {
			stack, getErr := r.Store.Stack(ctx, name)
			if found[name] = nil; getErr == nil && stack.Repository != r.repository.Name && !stack.Gone {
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

// addNeeds works out, for each promoted stack, the code that its source has in the
// same commit. Comparing each one's own would fail wherever they watch different files.
func (r *reading) addNeeds(ctx context.Context, p *plan) error {
	stacks := p.settingsByName()
	for _, s := range p.sightings {
		if s.Revision == nil || stacks[s.entry.PromoteFrom] == nil {
			continue
		}
		tree, err := r.tree(ctx, s.Revision.Commit)
		if err != nil {
			return err
		}
		source, err := revise(tree, *stacks[s.entry.PromoteFrom], s.Revision.Head, nil)
		if _, isFault := errors.AsType[*selection.Fault](err); err != nil && !isFault {
			return err
		}
		s.Revision.Needs = source.Code
	}
	return nil
}

// addRemoved adds the stacks that good settings no longer list. While anything is
// wrong, nothing counts as removed.
func (p *plan) addRemoved(known []lifecycle.Stack) {
	if len(p.problems) > 0 {
		return
	}
	listed, was := p.settingsByName(), map[string]*lifecycle.Stack{}
	for i := range known {
		was[known[i].Name] = &known[i]
	}
	for _, stack := range known {
		if listed[stack.Name] == nil {
			p.sightings = append(p.sightings, sighting{name: stack.Name, Observation: lifecycle.Observation{Hold: p.removal(stack, was)}})
		}
	}
}

// removal says what has become of a stack that is no longer listed. One that lives on
// under another name must be neither destroyed nor created again.
func (p *plan) removal(old lifecycle.Stack, known map[string]*lifecycle.Stack) *lifecycle.Hold {
	hold := &lifecycle.Hold{Kind: lifecycle.Removed, Reason: "it is no longer listed in " + p.file}
	if old.Desired != nil {
		for _, s := range p.sightings {
			if s.Revision != nil && s.Revision.Target.State() == old.Desired.Target.State() {
				hold.Renamed, hold.Shared, hold.Reason = true, true, "it is now called "+s.name
				return hold
			}
		}
	}
	// A changed project name leaves the entry as it was, so that is the better guess.
	for _, sameStack := range []bool{true, false} {
		i := slices.IndexFunc(p.sightings, func(s sighting) bool {
			if other := known[s.name]; other != nil {
				return s.entry != nil && other.Formerly == old.Name && !other.Exists()
			}
			return s.entry != nil && s.Formerly == "" && old.Exists() && s.entry.Dir == old.Settings.Dir &&
				(s.entry.Create == nil || !*s.entry.Create) && (s.entry.ShortName() == old.Settings.ShortName()) == sameStack
		})
		if i >= 0 {
			p.sightings[i].Formerly = old.Name
			hold.Renamed, hold.Reason = true, "it seems to have been renamed to "+p.sightings[i].name+"; its resources and state are kept"
			return hold
		}
	}
	if !old.Settings.DestroyOnRemove {
		hold.Reason += "; its resources and state are kept"
	}
	return hold
}

// waves returns the sightings in groups, each of which has to be told before the next:
// a stack must not find its upstream idle only because that has yet to hear. Removals
// come last, once any stack that takes over from one is on record.
func (p *plan) waves() [][]sighting {
	depths := selection.Depths(p.settingsByName())
	waves := make([][]sighting, 1)
	var removed []sighting
	for _, s := range p.sightings {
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
