package pushes

import (
	"context"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// addRemoved adds the stacks that the settings no longer list. One that lives on under
// another name must be neither destroyed nor created again.
func (r *Planner) addRemoved(ctx context.Context, p *plan, known []lifecycle.Stack) {
	entries, was := p.settingsByName(), lifecycle.ByName(known)
	var dropped, listed []selection.Identity
	for _, stack := range known {
		if entries[stack.Name] == nil {
			dropped = append(dropped, identity(stack.Name, stack.Settings, stack.Desired, stack))
		}
	}
	if len(dropped) == 0 {
		return
	}
	for _, s := range p.updates {
		listed = append(listed, identity(s.name, *s.entry, s.Revision, was[s.name]))
	}
	renamed, formerly := selection.Renamings(dropped, listed, func(old, now selection.Identity) bool { return r.moved(ctx, old, now) })
	for i, s := range p.updates {
		p.updates[i].Formerly = formerly[s.name]
	}
	if len(p.problems) > 0 {
		// While anything is wrong, nothing counts as removed.
		return
	}
	for _, old := range dropped {
		p.updates = append(p.updates, stackUpdate{name: old.Name, Observation: lifecycle.Observation{Hold: p.holdOf(old, renamed[old.Name])}})
	}
}

// identity describes a stack at a revision, which may be nil. record is empty for a new stack.
func identity(name string, settings config.Stack, revision *lifecycle.Revision, record lifecycle.Stack) selection.Identity {
	id := selection.Identity{Name: name, Settings: settings, Known: record.Name != "", Exists: record.Exists(), Formerly: record.Formerly}
	if revision != nil {
		id.Commit, id.Target = revision.Commit, &revision.Target
	}
	return id
}

func (p *plan) holdOf(old selection.Identity, renaming selection.Renaming) *lifecycle.Hold {
	const kept = "; its resources and state are kept"
	hold := &lifecycle.Hold{Kind: lifecycle.Removed, Renamed: renaming.To != "", Shared: renaming.SameState}
	switch {
	case hold.Shared:
		hold.Reason = "it is now called " + renaming.To
	case hold.Renamed:
		hold.Reason = "it seems to have been renamed to " + renaming.To + kept
	case old.Settings.DestroyOnRemove:
		hold.Reason = "it is no longer listed in " + p.file
	default:
		hold.Reason = "it is no longer listed in " + p.file + kept
	}
	return hold
}

// moved reports whether a stack's folder is an old one's in another place.
func (r *Planner) moved(ctx context.Context, old, now selection.Identity) bool {
	// The old commit may be gone after a force-push, which leaves nothing to go by.
	before, err := r.Snapshot.Tree(ctx, old.Commit)
	return err == nil && selection.Resembles(before, old.Target.Dir, r.Snapshot.Fetched(now.Commit), now.Target.Dir)
}
