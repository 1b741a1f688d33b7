package lifecycle

import (
	"fmt"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/config"
)

// maxFreezes bounds the one record that holds them.
const maxFreezes = 50

// Freeze holds the deploys of every stack whose name matches a pattern. It belongs to the
// installation and to no stack, so it also holds those that appear later.
type Freeze struct {
	Pattern string `json:"pattern"`
	Reason  string `json:"reason"`
	Request
	Until time.Time `json:"until,omitzero" required:"false" doc:"When it ends by itself, if it does."`
}

// Freezes are an installation's, oldest first.
type Freezes []Freeze

// Over reports whether the freeze has ended by itself.
func (f Freeze) Over(now time.Time) bool { return !f.Until.IsZero() && !now.Before(f.Until) }

// String says who froze what and why, in words that can follow "because".
func (f Freeze) String() string {
	until := ""
	if !f.Until.IsZero() {
		until = " until " + Moment(f.Until)
	}
	return fmt.Sprintf("%s froze %s%s: %s", f.By, f.Pattern, until, f.Reason)
}

// Thaw returns the command that lifts the freeze.
func (f Freeze) Thaw() string { return "stackrun thaw " + shellWords([]string{f.Pattern}) }

// On returns the freeze that will hold a stack the longest, or nil.
func (all Freezes) On(stack string, now time.Time) *Freeze {
	var longest *Freeze
	for _, f := range all {
		outlasts := longest == nil || (!longest.Until.IsZero() && (f.Until.IsZero() || f.Until.After(longest.Until)))
		if outlasts && !f.Over(now) && config.Matches(f.Pattern, stack) {
			longest = &f
		}
	}
	return longest
}

// NextEnd returns when the first of them ends by itself, or zero.
func (all Freezes) NextEnd() (end time.Time) {
	for _, f := range all {
		end = earliest(end, f.Until)
	}
	return end
}

// With returns the freezes with a new one, which takes the place of one of the same pattern.
// Only its own maker may bring that one's end forward.
func (all Freezes) With(f Freeze) (Freezes, error) {
	longer := slices.IndexFunc(all, func(other Freeze) bool {
		return other.Pattern == f.Pattern && other.By != Clip(f.By, 300) && !f.Until.IsZero() && (other.Until.IsZero() || other.Until.After(f.Until))
	})
	others := slices.DeleteFunc(slices.Clone(all), func(other Freeze) bool { return other.Pattern == f.Pattern })
	switch {
	case f.Over(f.At):
		return nil, Refuse("%s has passed; give a later time, or none to freeze until someone thaws", Moment(f.Until))
	case longer >= 0:
		return nil, Refuse("this would shorten another freeze, since %s; leave that in force, or lift it with `%s`", all[longer], all[longer].Thaw())
	case len(others) >= maxFreezes:
		return nil, Refuse("there are already %d freezes; thaw some, and freeze their stacks with one pattern", len(others))
	}
	f.By, f.Reason = Clip(f.By, 300), Clip(f.Reason, maxEventText/2)
	return append(others, f), nil
}

// Without returns the freezes without the one of a pattern, and that one. Thawing a part of a
// freeze is refused, because stacks that appear later would have no answer.
func (all Freezes) Without(pattern string) (Freezes, Freeze, error) {
	i := slices.IndexFunc(all, func(f Freeze) bool { return f.Pattern == pattern })
	if i >= 0 {
		return slices.Delete(slices.Clone(all), i, i+1), all[i], nil
	}
	if i = slices.IndexFunc(all, func(f Freeze) bool { return config.Matches(f.Pattern, pattern) }); i >= 0 {
		return nil, Freeze{}, Refuse("%s is held by a wider freeze; `%s` lifts all of that, and a run with --emergency passes it", pattern, all[i].Thaw())
	}
	return nil, Freeze{}, Refuse("no freeze has the pattern %s; `stackrun freezes` lists them", pattern)
}

// freeze returns the freeze that holds the stack, or the stack that a request previews, or nil.
func (s *State) freeze() *Freeze {
	if s.Env.Freezes == nil {
		return nil
	}
	return s.Env.Freezes().On(s.Stack.Record().Stack, s.Env.Now)
}

func freezeGate(s *State, _ *Run) *Wait {
	freeze := s.freeze()
	if freeze == nil {
		return nil
	}
	return &Wait{Gate: GateFreeze, Until: freeze.Until, Reason: fmt.Sprintf("%s; `%s` lets it go on", freeze, freeze.Thaw())}
}
