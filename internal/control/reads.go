package control

import (
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// reads returns what a run's stack is known to use.
func reads(stack lifecycle.Stack, run *lifecycle.Run) protocol.Reads {
	if run.Revision.Merge != nil {
		return protocol.Reads{Derived: run.Revision.Derived, Learned: run.Revision.Learned}
	}
	return protocol.Reads{Derived: run.Revision.Derived, Learned: stack.LearnedBy(stack.Edition()), Blind: stack.Blind}
}
