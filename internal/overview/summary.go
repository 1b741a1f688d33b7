// Package overview decides what the front page shows: what each stack needs, how many stacks
// are in each state, and which of them are on a page. It works from a [Summary] of each stack,
// so that only the stacks on the page have to be read.
package overview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Summary is all that counting, searching and ordering need of a stack. It is stored whenever
// it changes, so it must hold nothing that a push or a heartbeat changes by itself.
type Summary struct {
	// Dir is "" if the stack's name has it, and Profile if it is the default one: every page reads every summary.
	Dir     string `json:"dir,omitempty"`
	Profile string `json:"profile,omitempty"`
	// Need is the most pressing of its needs, and States has the word for each, with spaces between.
	Need   protocol.NeedKind `json:"need,omitempty"`
	States string            `json:"states,omitempty"`
	// Run is the state of its [Current] run, with running for starting too.
	Run lifecycle.RunState `json:"run,omitempty"`
	// GivenSecrets is when it was deployed, in Unix microseconds, if it may have been given secrets then.
	GivenSecrets int64 `json:"at,omitempty"`
}

// Summarize sums up a stack with its open runs.
func Summarize(stack lifecycle.Stack, open []*lifecycle.Run) Summary {
	s := Summary{Dir: stack.Settings.Dir, Profile: stack.Settings.Profile}
	if strings.Contains(stack.Name, s.Dir) {
		s.Dir = ""
	}
	if s.Profile == config.DefaultProfile {
		s.Profile = ""
	}
	for i, need := range Needs(stack, open) {
		if i == 0 {
			s.Need, s.States = need.Kind, need.State
		} else {
			s.States += " " + need.State
		}
	}
	if run := Current(open); run != nil && run.State.Active() {
		s.Run = lifecycle.Running
	} else if run != nil {
		s.Run = run.State
	}
	if deployed := stack.Deployed; deployed != nil && !stack.Held(lifecycle.Removed) && len(deployed.Secrets)+len(stack.Settings.Secrets()) > 0 {
		s.GivenSecrets = deployed.At.UnixMicro()
	}
	return s
}

// ProfileName returns that of the stack's profile.
func (s Summary) ProfileName() string { return cmp.Or(s.Profile, config.DefaultProfile) }

// Current returns the open run that is at work, or else the oldest, or nil.
func Current(open []*lifecycle.Run) *lifecycle.Run {
	if len(open) == 0 {
		return nil
	}
	return open[max(0, slices.IndexFunc(open, func(r *lifecycle.Run) bool { return r.State.Active() }))]
}

// urgency puts what needs a person first, and then what is under way.
func (s Summary) urgency() int {
	switch {
	case s.Need != "":
		return slices.Index(protocol.Needs, s.Need)
	case s.Run != "":
		return len(protocol.Needs)
	default:
		return len(protocol.Needs) + 1
	}
}

// Matches reports whether each word of a search is in one of some texts.
func Matches(search string, texts ...string) bool {
	if search == "" {
		return true
	}
	all := strings.ToLower(strings.Join(texts, " "))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(search)), func(word string) bool { return !strings.Contains(all, word) })
}
