package lifecycle

import (
	"cmp"
	"strings"
)

// A wait below a failure passes that failure on to the stacks which wait in their turn.

const heldByFailure, unnamed = ", which is held by the failure of ", "another stack"

// passFailureOn turns a wait for another stack's run into one for the failure that holds that
// run, if one does. lead is the words before the other's name.
func (s *State) passFailureOn(wait *Wait, other Stack, lead string) {
	if other.HeldBy == "" {
		return
	}
	if root := s.peer(other.HeldBy); root.Deploying == "" && root.failure() != nil {
		wait.Failed, wait.Root, wait.Reason = true, root.Name, lead+" "+other.Name+heldByFailure+unnamed
	}
}

// through words a wait so that it names only the stack's own upstream by which it has come to On.
func (w *Wait) through(upstream, lead string) *Wait {
	if upstream == w.On {
		return w
	}
	w.Through, w.Beyond, w.Reason = upstream, w.Reason, lead+" "+upstream+", which waits for a stack above it"
	if w.Failed {
		w.Root, w.Reason = cmp.Or(w.Root, w.On), lead+" "+upstream+heldByFailure+unnamed
	}
	return w
}

// SeenBy returns the wait as a reader may know it.
func (w Wait) SeenBy(sees func(stack string) bool) Wait {
	switch {
	case w.Through == "":
	case !sees(w.On):
		w.On = w.Through
	case w.Root == w.On:
		w.Reason, w.Root = w.Beyond, ""
	default:
		w.Reason = w.Beyond
	}
	return w
}

// HeldBy returns the stack whose failure holds the run, or "".
func (g Gating) HeldBy() string {
	if g.Wait == nil || !g.Wait.Failed {
		return ""
	}
	return cmp.Or(g.Wait.Root, g.Wait.On)
}

// Rooted returns the wait's reason with the name of its root, if it has one.
func (w Wait) Rooted() string {
	return strings.Replace(w.Reason, heldByFailure+unnamed, heldByFailure+w.Root, 1)
}

// HideRoot takes the root's name out of a text that has [Wait.Rooted] in it, unless the reader sees that stack.
func HideRoot(text string, sees func(stack string) bool) string {
	before, after, _ := strings.Cut(text, heldByFailure)
	if root, _, _ := strings.Cut(after, " "); root != "" && !sees(root) {
		return before + heldByFailure + unnamed + after[len(root):]
	}
	return text
}
