package simulation

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
)

// holds are those that people have put, by the commands that went through and not by
// what the records say.
type holds struct {
	paused  map[string]bool
	freezes map[string]freeze
	// pins are those whose runs have been let write.
	pins map[string]*pin
	// unpinned is when each stack's record last lost a pin, and lifting is the command
	// that is being committed, if it is one that may lift a pin.
	unpinned map[string]time.Time
	lifting  string
}

type freeze struct {
	by           string
	since, until time.Time
}

func (f freeze) outlasts(at time.Time) bool { return f.until.IsZero() || f.until.After(at) }

// pin is what the rollbacks and hotfixes since a stack was last unpinned add up to.
type pin struct {
	// rollback is true if one of them was a rollback, and hotfix if the last was a hotfix.
	rollback, hotfix bool
	// commit and image are what the hotfixes chose, and asked is when the last run was queued.
	commit, image string
	asked         time.Time
}

func newHolds() holds {
	return holds{paused: map[string]bool{}, freezes: map[string]freeze{}, pins: map[string]*pin{}, unpinned: map[string]time.Time{}}
}

// hold has a person put or lift a pause, a pin or a freeze.
func (w *world) hold(r *rand.Rand, stack string) {
	switch r.IntN(13) {
	case 0, 1:
		w.byHand(stack, func(s *lifecycle.State) error { s.Pause("someone", ""); return nil }).deed = func() { w.paused[stack] = true }
	case 2:
		w.unpause(stack)
	case 3, 4:
		w.byHand(stack, func(s *lifecycle.State) error { return s.Resume("someone") }).deed = func() {
			countIf(w.paused[stack] && w.pins[stack] != nil, "a pinned stack's pause ends")
			if !w.paused[stack] {
				w.lifting = "resume"
			}
			w.paused[stack] = false
		}
	case 5:
		w.unpin(stack)
	case 6, 7, 8:
		if deployed := w.delivered[stack]; len(deployed) > 0 {
			to, _ := w.store.Run(context.Background(), deployed[r.IntN(len(deployed))])
			order := lifecycle.RunRequest{By: "someone", Emergency: []string{"", "a fire"}[r.IntN(2)]}
			if r.IntN(3) == 0 {
				// Someone else has another cure, and is quicker.
				w.byHand(stack, starting(lifecycle.Up, "a fire"))
				w.drain(r.IntN(30))
			}
			w.byHand(stack, func(s *lifecycle.State) error { _, err := s.Rollback(to, order); return err })
		}
	case 9, 10, 11:
		w.freeze(r, []string{stack, "a/*", "*"}[r.IntN(3)])
	default:
		if patterns := slices.Sorted(maps.Keys(w.freezes)); len(patterns) > 0 {
			w.thaw(patterns[r.IntN(len(patterns))])
		}
	}
}

func (w *world) unpause(stack string) {
	w.byHand(stack, func(s *lifecycle.State) error { s.Unpause("someone"); return nil }).deed = func() {
		countIf(w.paused[stack] && w.pins[stack] != nil, "a pinned stack's pause ends")
		w.paused[stack] = false
	}
}

func (w *world) unpin(stack string) {
	w.byHand(stack, func(s *lifecycle.State) error { s.Unpin("someone"); return nil }).deed = func() { w.lifting = "unpin" }
}

func (w *world) freeze(r *rand.Rand, pattern string) {
	wanted := lifecycle.Freeze{Pattern: pattern, Reason: "an incident", Request: lifecycle.Request{By: []string{"one", "another"}[r.IntN(2)]}}
	if r.IntN(2) == 0 {
		wanted.Until = w.now.Add([]time.Duration{30 * time.Second, 8 * time.Minute}[r.IntN(2)])
	}
	w.spawn(func(ctx context.Context) { _, _ = w.store.Freeze(ctx, wanted) }).deed = func() {
		// Only its own maker may bring a freeze's end forward.
		if old, found := w.freezes[pattern]; !found || old.by == wanted.By || wanted.Until.IsZero() || !old.outlasts(wanted.Until) {
			w.freezes[pattern] = freeze{wanted.By, w.now, wanted.Until}
		}
	}
}

func (w *world) thaw(pattern string) {
	w.spawn(func(ctx context.Context) { _, _ = w.store.Thaw(ctx, pattern, "someone") }).deed = func() { delete(w.freezes, pattern) }
}

// frozenSince returns when the oldest freeze that holds a stack was committed, or zero.
func (w *world) frozenSince(stack string) (since time.Time) {
	for _, pattern := range []string{stack, folder(stack) + "/*", "*"} {
		if f, found := w.freezes[pattern]; found && f.outlasts(w.now) && (since.IsZero() || f.since.Before(since)) {
			since = f.since
		}
	}
	return since
}

// checkStart holds the commit that starts an attempt to the stack's holds. A pause and a pin
// are in the stack's record, so they hold from their commit on. A freeze holds every start
// whose handler read that record after the freeze's commit.
func (w *world) checkStart(run *seenRun, read time.Time) {
	if run.Operation != lifecycle.Up && run.Operation != lifecycle.Destroy {
		return
	}
	stack, passes := run.Stack, run.Purpose == lifecycle.Rollback
	frozen, pin := w.frozenSince(stack), w.pins[stack]
	switch {
	case w.paused[stack] && !passes:
		w.fail("a deploy of %s starts while it is paused", stack)
	case frozen.IsZero():
	case passes || run.Emergency != "":
		count("an emergency or a rollback passes a freeze")
	case frozen.Before(read):
		w.fail("a deploy of %s starts while it is frozen", stack)
	default:
		count("a start races a freeze")
	}
	switch {
	case run.Operation != lifecycle.Up:
	case run.Purpose == lifecycle.Rotation:
		countIf(pin != nil, "a rotation starts on a pinned stack")
	case w.overruled(run), pin != nil && (run.asked.Before(pin.asked) || run.Purpose == "" && run.Emergency == ""):
		w.fail("an up of %s starts that would undo its pin", stack)
	}
}

// overruled reports whether a rollback that was asked for after a run is still on its way.
func (w *world) overruled(run *seenRun) bool {
	for _, other := range w.runs {
		open := other.Stack == run.Stack && other.Purpose == lifecycle.Rollback && !other.State.Final()
		if open && other.asked.After(run.asked) && other.asked.After(w.unpinned[run.Stack]) {
			return true
		}
	}
	return false
}

// notePin is called when a rollback or a hotfix is first let write.
func (w *world) notePin(run *seenRun) {
	if !run.asked.After(w.unpinned[run.Stack]) {
		return
	}
	next := pin{rollback: true}
	if run.Purpose == lifecycle.Hotfix {
		next = pin{}
		if earlier := w.pins[run.Stack]; earlier != nil {
			next = *earlier
		}
		next.hotfix = true
		if run.Rev != "" {
			next.commit = run.Revision.Commit
		}
		if image := run.Sets["image"]; image != "" {
			next.image = image
		}
	}
	next.asked = run.asked
	w.pins[run.Stack] = &next
}

// checkHolds holds a stack's new record to the commands that have gone through.
func (w *world) checkHolds(name string, before, after seenStack) {
	if w.paused[name] != (after.Pause != nil) {
		w.fail("the pause of %s has ended or begun without its command", name)
	}
	if before.Pin == nil || after.Pin != nil {
		return
	}
	pin := w.pins[name]
	w.pins[name], w.unpinned[name] = nil, w.now
	switch desired := after.Desired; {
	case pin == nil:
	case w.lifting == "unpin":
		count("unpin lifts a pin")
	case w.lifting == "resume" && !pin.hotfix:
		count("resume lifts a rollback's pin")
	case !pin.rollback && (pin.commit == "" || w.contains(desired.Commit, pin.commit)) && (pin.image == "" || pin.image == desired.Values["image"]):
		count("a hotfix's pin lifts itself")
	default:
		w.fail("the pin of %s is lifted without its command", name)
	}
}

// checkFreezes holds the stored freezes to the commands that have gone through.
func (w *world) checkFreezes(stored lifecycle.Freezes) {
	for pattern, f := range w.freezes {
		kept := slices.ContainsFunc(stored, func(other lifecycle.Freeze) bool { return other.Pattern == pattern && other.Until.Equal(f.until) })
		if !kept && f.outlasts(w.now) {
			w.fail("a freeze is lifted or shortened without its command")
		} else if !kept {
			count("a freeze ends by itself")
			delete(w.freezes, pattern)
		}
	}
}

// checkPins holds the settled stacks to what their pins say about lifting themselves.
// It first merges the fixes that they wait for, and the next fetch of a history fails.
func (w *world) checkPins() {
	for _, name := range w.stacks {
		if pin := w.pins[name]; pin != nil && pin.commit != "" && !pin.rollback {
			merge := w.after(w.tip())
			merge.parents = append(merge.parents, pin.commit)
			maps.Copy(merge.contents, w.edits(pin.commit))
			w.hiccup = true
			w.move(w.commit(merge))
			w.settle()
		}
	}
	for _, name := range w.stacks {
		stack, _ := w.store.Stack(context.Background(), name)
		pin := w.pins[name]
		if pin == nil || stack.Pin == nil || stack.Pin.Until() == "" || len(stack.Open) > 0 || stack.Hold != nil {
			continue
		}
		merged := pin.commit == "" || slices.Contains(w.ancestors(len(w.commits), w.tip()), pin.commit)
		if merged && (pin.image == "" || pin.image == stack.Desired.Values["image"]) {
			w.fail("%s stays pinned, although its branch and inputs have the fix", name)
		}
	}
}
