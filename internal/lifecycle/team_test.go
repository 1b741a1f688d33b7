package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
)

// team is several stacks that can see each other, with one clock and one list of freezes.
type team struct {
	t       *testing.T
	stacks  map[string]bench
	entries map[string]*config.Stack
	freezes Freezes
}

// newTeam makes a stack for each entry, and deploys commit a to all.
func newTeam(t *testing.T, entries map[string]*config.Stack) *team {
	w := &team{t: t, stacks: map[string]bench{}, entries: entries}
	env := newBench(t).Env
	env.Peer = func(name string) Stack { return w.stacks[name].Stack }
	env.Freezes = func() Freezes { return w.freezes }
	env.Past = func(id string) *Run {
		for _, b := range w.stacks {
			if r := b.Run(id); r != nil {
				return r
			}
		}
		return nil
	}
	for name := range entries {
		w.stacks[name] = bench{&State{Stack: Stack{Name: name}, Env: env}, t}
	}
	w.push("a")
	w.deploy(slices.Collect(maps.Keys(entries))...)
	return w
}

// pipeline is dev, staging and prod, each promoted from the one before, with the input image.
func pipeline(t *testing.T) (w *team, dev, staging, prod bench) {
	entry := func(from string) *config.Stack {
		return &config.Stack{PromoteFrom: from, Inputs: map[string]string{"image": "v[0-9]+"}}
	}
	w = newTeam(t, map[string]*config.Stack{"dev": entry(""), "staging": entry("dev"), "prod": entry("staging")})
	return w, w.stacks["dev"], w.stacks["staging"], w.stacks["prod"]
}

func (w *team) revision(stack, commit, code string) *Revision {
	r := revision(commit, code)
	r.Target.Settings, r.Code, r.Needs, r.Edition = *w.entries[stack], code, code, 1
	r.Target.Settings.Timeout = time.Hour
	return r
}

// push gives every stack a commit whose code has the same name.
func (w *team) push(commit string) { w.pushCode(commit, commit) }

func (w *team) pushCode(commit, code string) {
	// Stacks hear in the order of their dependencies.
	told := map[string]bool{}
	var tell func(string)
	tell = func(name string) {
		if name == "" || told[name] {
			return
		}
		told[name] = true
		for _, above := range append([]string{w.entries[name].PromoteFrom}, w.entries[name].DependsOn...) {
			tell(above)
		}
		w.stacks[name].observe(w.revision(name, commit, code))
	}
	for _, name := range slices.Sorted(maps.Keys(w.stacks)) {
		tell(name)
	}
	w.wake()
}

// wake lets a second pass, and every stack hear of the others.
func (w *team) wake() {
	for _, b := range w.stacks {
		b.Env.Now = b.Env.Now.Add(time.Second)
	}
	for range w.stacks {
		for _, name := range slices.Sorted(maps.Keys(w.stacks)) {
			w.stacks[name].Advance()
		}
	}
}

// deploy lets each run of some stacks succeed, until none starts.
func (w *team) deploy(names ...string) {
	for busy := true; busy; {
		busy = false
		for _, name := range slices.Sorted(slices.Values(names)) {
			w.wake()
			if b := w.stacks[name]; b.Stack.Slot != "" {
				w.end(b, Result{Verdict: VerdictSucceeded, OutputsDigest: b.Stack.OutputsDigest})
				busy = true
			}
		}
	}
}

// end lets the run that has a stack's slot write, and end with a result.
func (w *team) end(b bench, result Result) {
	w.t.Helper()
	if result.OutputsDigest == "" {
		result.OutputsDigest = "outputs"
	}
	require.NoError(w.t, b.Finish(b.write(b.Run(b.Stack.Slot)), "token", result))
	w.wake()
}

func (w *team) all() { w.deploy(slices.Collect(maps.Keys(w.stacks))...) }

// live returns the commit and the image that a stack is deployed with.
func (b bench) live() string {
	return fmt.Sprintf("%s %s", b.Stack.Deployed.Commit, b.Stack.Deployed.Values["image"])
}

func (b bench) set(image string) *Run {
	b.t.Helper()
	r, err := b.Set("ci", map[string]string{"image": image}, nil)
	require.NoError(b.t, err)
	return r
}

func (b bench) topics() (topics []string) {
	for _, a := range b.Announcements {
		topics = append(topics, a.Topic)
	}
	return topics
}
