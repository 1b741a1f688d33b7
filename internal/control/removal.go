package control

import (
	"cmp"
	"context"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// addRemoved adds the stacks that the settings no longer list. One that lives on under
// another name must be neither destroyed nor created again.
func (r *reading) addRemoved(ctx context.Context, p *plan, known []lifecycle.Stack) {
	listed, was := p.settingsByName(), map[string]lifecycle.Stack{}
	for _, stack := range known {
		was[stack.Name] = stack
	}
	missing := slices.DeleteFunc(slices.Clone(known), func(s lifecycle.Stack) bool { return listed[s.Name] != nil })
	holds := map[string]*lifecycle.Hold{}
	isNew := func(old lifecycle.Stack, s sighting) bool {
		_, had := was[s.name]
		// A stack that was caught as a renaming has nothing yet, and may be renamed again.
		return !had && s.Formerly == "" && (old.Exists() || old.Formerly != "") && !startsAnew(old.Settings, *s.entry)
	}
	// Each guess is made for all stacks before the next, weaker one is for any.
	for strength, succeeds := range []func(old lifecycle.Stack, s sighting) bool{
		func(old lifecycle.Stack, s sighting) bool {
			return s.Revision != nil && old.Desired != nil && s.Revision.Target.State() == old.Desired.Target.State()
		},
		func(old lifecycle.Stack, s sighting) bool {
			return was[s.name].Formerly == old.Name && !was[s.name].Exists()
		},
		func(old lifecycle.Stack, s sighting) bool {
			return isNew(old, s) && s.entry.Dir == old.Settings.Dir && s.entry.ShortName() == old.Settings.ShortName()
		},
		func(old lifecycle.Stack, s sighting) bool {
			return isNew(old, s) && s.entry.ShortName() == old.Settings.ShortName() && r.moved(ctx, old, s)
		},
		func(old lifecycle.Stack, s sighting) bool { return isNew(old, s) && s.entry.Dir == old.Settings.Dir },
	} {
		for _, old := range missing {
			if holds[old.Name] != nil {
				continue
			}
			if i := slices.IndexFunc(p.sightings, func(s sighting) bool { return succeeds(old, s) }); i >= 0 {
				holds[old.Name] = succeed(old, &p.sightings[i], strength == 0)
			}
		}
	}
	if len(p.problems) > 0 {
		// While anything is wrong, nothing counts as removed.
		return
	}
	for _, old := range missing {
		hold := &lifecycle.Hold{Kind: lifecycle.Removed, Reason: "it is no longer listed in " + p.file}
		if !old.Settings.DestroyOnRemove {
			hold.Reason += "; its resources and state are kept"
		}
		p.sightings = append(p.sightings, sighting{name: old.Name, Observation: lifecycle.Observation{Hold: cmp.Or(holds[old.Name], hold)}})
	}
}

// succeed notes that a stack takes an old one's place, and returns the old one's hold.
func succeed(old lifecycle.Stack, s *sighting, sameState bool) *lifecycle.Hold {
	if !old.Exists() {
		s.Formerly = old.Formerly
	} else if !sameState {
		s.Formerly = old.Name
	}
	if sameState {
		return &lifecycle.Hold{Kind: lifecycle.Removed, Renamed: true, Shared: true, Reason: "it is now called " + s.name}
	}
	return &lifecycle.Hold{Kind: lifecycle.Removed, Renamed: true, Reason: "it seems to have been renamed to " + s.name + "; its resources and state are kept"}
}

// startsAnew reports whether someone has said that a stack is not an old one renamed.
// A `create: true` that the old one had too was not written to say so.
func startsAnew(old, now config.Stack) bool { return now.Creates() && !old.Creates() }

// moved reports whether a stack's folder is an old one's in another place.
func (r *reading) moved(ctx context.Context, old lifecycle.Stack, s sighting) bool {
	if s.Revision == nil || old.Desired == nil {
		return false
	}
	// The old commit may be gone after a force-push, which leaves nothing to go by.
	before, err := r.tree(ctx, old.Desired.Commit)
	now := r.trees[s.Revision.Commit]
	return err == nil && selection.Resembles(before, old.Desired.Target.Dir, now, s.Revision.Target.Dir)
}
