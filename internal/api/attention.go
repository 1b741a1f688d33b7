package api

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// need returns the most pressing thing for which a stack waits for a person, or nil.
func need(stack lifecycle.Stack, open []*lifecycle.Run) *protocol.Need {
	awaiting := slices.IndexFunc(open, func(r *lifecycle.Run) bool { return r.State == lifecycle.AwaitingApproval })
	switch last := stack.Attempted; {
	case len(stack.Interrupted) > 0:
		return &protocol.Need{Kind: protocol.NeedRecovery, Text: fmt.Sprintf("%d interrupted create(s) may or may not exist", len(stack.Interrupted))}
	case awaiting >= 0:
		run := open[awaiting]
		return &protocol.Need{Kind: protocol.NeedApproval, Run: run.ID, Text: fmt.Sprintf("%s (%s)", run.Approval.Reason, run.Changes)}
	case stack.Held(lifecycle.Broken):
		return &protocol.Need{Kind: protocol.NeedFix, Text: stack.Hold.Reason}
	// A deploy that is on its way may be the fix.
	case last != nil && last.State != lifecycle.Succeeded && stack.Deploying == "":
		return &protocol.Need{Kind: protocol.NeedFix, Run: last.Run, Text: cmp.Or(last.Error, string(last.State))}
	case stack.Drift != nil:
		return &protocol.Need{Kind: protocol.NeedReconciling, Run: stack.Drift.Run, Text: fmt.Sprintf("the cloud differs from the state in %d place(s)", len(stack.Drift.Keys))}
	case stack.Pause != nil:
		return &protocol.Need{Kind: protocol.NeedResuming, Text: fmt.Sprintf("paused by %s: %s", stack.Pause.By, cmp.Or(stack.Pause.Reason, "no reason was given"))}
	case stack.Pin != nil:
		return &protocol.Need{Kind: protocol.NeedResuming, Run: stack.Pin.Run, Text: stack.Pin.String() + " of " + stack.Pin.By}
	default:
		return nil
	}
}
