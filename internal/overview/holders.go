package overview

import (
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// NameHolders says of each stack which other holds it. It follows a wait only through the
// stacks that it is given, so it names none that their own runs do not name.
func NameHolders(stacks []protocol.Stack) {
	runs := map[string]*protocol.Run{}
	for _, s := range stacks {
		runs[s.Name] = s.Current
	}
	for i := range stacks {
		s := &stacks[i]
		s.HeldBy = holderOf(s.Current, runs)
		s.States = protocol.StatesOf(*s)
	}
}

// holderOf follows a run's wait to its end. It returns the stack there if that cannot go on by itself, or else "".
func holderOf(run *protocol.Run, runs map[string]*protocol.Run) string {
	for range len(runs) {
		if run == nil || run.WaitingFor == "" {
			break
		}
		name := run.WaitingFor
		if run.Blocked {
			return name
		}
		run = runs[name]
		if run != nil && run.WaitingFor == "" && (run.Blocked || run.State == lifecycle.AwaitingApproval) {
			return name
		}
	}
	return ""
}
