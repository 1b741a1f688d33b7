package store

import (
	"context"
	"errors"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// freezeList is the one record of an installation's freezes. It is due while a freeze is to
// end, or stacks have yet to look at it again.
type freezeList struct {
	Freezes lifecycle.Freezes `json:"freezes,omitempty"`
	// Untold are the patterns whose stacks may not have heard of a change. Changes counts those.
	Untold  []string `json:"untold,omitempty"`
	Changes int64    `json:"changes"`
}

// Freezes returns those that are in force.
func (s *Store) Freezes(ctx context.Context) (lifecycle.Freezes, error) {
	list, err := get[freezeList](ctx, s, freezesKey)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return slices.DeleteFunc(list.Freezes, func(f lifecycle.Freeze) bool { return f.Over(s.Now()) }), err
}

// Freeze adds a freeze, which holds from the commit on. It returns the freeze as it is stored.
func (s *Store) Freeze(ctx context.Context, freeze lifecycle.Freeze) (stored lifecycle.Freeze, err error) {
	err = s.updateFreezes(ctx, func(t *tx, list *freezeList) (err error) {
		freeze.At = t.now
		if list.Freezes, err = list.Freezes.With(freeze); err != nil {
			return err
		}
		stored = list.Freezes[len(list.Freezes)-1]
		return t.tell(ctx, list, lifecycle.TopicFrozen, stored.By, stored)
	})
	return stored, err
}

// Thaw lifts the freeze that has a pattern, and returns it.
func (s *Store) Thaw(ctx context.Context, pattern, by string) (lifted lifecycle.Freeze, err error) {
	err = s.updateFreezes(ctx, func(t *tx, list *freezeList) (err error) {
		if list.Freezes, lifted, err = list.Freezes.Without(pattern); err != nil {
			return err
		}
		return t.tell(ctx, list, lifecycle.TopicThawed, by, lifted)
	})
	return lifted, err
}

// ServeFreezes drops the freezes that have ended, and makes the stacks of those that have changed look again.
func (s *Store) ServeFreezes(ctx context.Context) error {
	var before freezeList
	err := s.updateFreezes(ctx, func(t *tx, list *freezeList) (err error) {
		// One at a time keeps the commit small. The record stays due for the next.
		if i := slices.IndexFunc(list.Freezes, func(f lifecycle.Freeze) bool { return f.Over(t.now) }); i >= 0 {
			err = t.tell(ctx, list, lifecycle.TopicThawed, "", list.Freezes[i])
			list.Freezes = slices.Delete(list.Freezes, i, i+1)
		}
		before = *list
		return err
	})
	if err != nil || len(before.Untold) == 0 {
		return err
	}
	names, err := s.Matching(ctx, before.Untold...)
	if err == nil {
		err = s.advanceAll(ctx, names)
	}
	if err != nil {
		return err
	}
	return s.updateFreezes(ctx, func(_ *tx, list *freezeList) error {
		if list.Changes == before.Changes {
			list.Untold = nil
		}
		return nil
	})
}

// Matching returns the names of the stacks that match any of some patterns, sorted.
func (s *Store) Matching(ctx context.Context, patterns ...string) (names []string, err error) {
	catalog, err := s.Catalog(ctx, "")
	for _, entry := range catalog {
		if slices.ContainsFunc(patterns, func(pattern string) bool { return config.Matches(pattern, entry.Stack) }) {
			names = append(names, entry.Stack)
		}
	}
	slices.Sort(names)
	return names, err
}

func (s *Store) updateFreezes(ctx context.Context, change func(*tx, *freezeList) error) error {
	return s.update(ctx, func(t *tx) error {
		list, _, err := load[freezeList](ctx, t, freezesKey)
		if err == nil {
			err = change(t, &list)
		}
		if err != nil {
			return err
		}
		when := schedule{due: list.Freezes.NextEnd()}
		if len(list.Untold) > 0 {
			when.due = t.now
		}
		return put(t, freezesKey, list, when)
	})
}

// tell sees to it that the stacks, the audit trail and the notifications hear that a freeze has begun or ended.
func (t *tx) tell(ctx context.Context, list *freezeList, topic, by string, freeze lifecycle.Freeze) error {
	list.Changes++
	if !slices.Contains(list.Untold, freeze.Pattern) {
		list.Untold = append(list.Untold, freeze.Pattern)
	}
	names, err := t.store.Matching(ctx, freeze.Pattern)
	if err != nil {
		return err
	}
	act := lifecycle.Act{By: by, Action: "freeze", Detail: freeze.String()}
	if topic == lifecycle.TopicThawed {
		act.Action, act.Detail = "thaw", "the end of this: "+act.Detail
	}
	if slices.Contains(names, freeze.Pattern) {
		act.Stack = freeze.Pattern
	}
	announcement := lifecycle.Announcement{Topic: topic, ID: newID(t.now), Sequence: 1, At: t.now, Stack: freeze.Pattern, By: by, Detail: freeze.String()}
	return errors.Join(t.audit(act), t.announce(announcement, names...))
}
