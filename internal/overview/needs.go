package overview

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Needs returns each thing for which a stack waits for a person, the most pressing first.
func Needs(stack lifecycle.Stack, open []*lifecycle.Run) (all []protocol.Need) {
	add := func(kind protocol.NeedKind, state lifecycle.Health, run, text string) {
		all = append(all, protocol.Need{Kind: kind, State: string(state), Run: run, Text: text})
	}
	if n := len(stack.Interrupted); n > 0 {
		add(protocol.NeedRecovery, lifecycle.HealthNeedsAttention, "", lifecycle.Count(n, "interrupted create")+" may or may not exist")
	}
	if i := slices.IndexFunc(open, func(r *lifecycle.Run) bool { return r.State == lifecycle.AwaitingApproval }); i >= 0 {
		all = append(all, ApprovalNeed(open[i]))
	}
	removed := stack.Held(lifecycle.Removed)
	switch last := stack.Attempted; {
	case stack.Held(lifecycle.Broken):
		add(protocol.NeedFix, lifecycle.HealthFailed, "", stack.Hold.Reason)
	// A deploy that is on its way may be the fix, and the up of a removed stack has none.
	case last == nil || last.State == lifecycle.Succeeded || stack.Deploying != "" || (removed && last.Operation == lifecycle.Up):
	default:
		add(protocol.NeedFix, lifecycle.Health(last.State), last.Run, cmp.Or(last.Error, string(last.State)))
	}
	if drift := stack.Drift; drift != nil {
		add(protocol.NeedReconciling, lifecycle.HealthDrifted, drift.Run, "the cloud differs from the state in "+lifecycle.Count(len(drift.Keys), "place"))
	}
	if pause := stack.Pause; pause != nil {
		add(protocol.NeedResuming, lifecycle.HealthPaused, "", fmt.Sprintf("paused by %s: %s", pause.By, cmp.Or(pause.Reason, "no reason was given")))
	}
	if pin := stack.Pin; pin != nil {
		add(protocol.NeedResuming, protocol.Pinned, pin.Run, pin.String()+" of "+pin.By)
	}
	return all
}

// ApprovalNeed is the need of a run that awaits approval.
func ApprovalNeed(run *lifecycle.Run) protocol.Need {
	return protocol.Need{Kind: protocol.NeedApproval, State: string(run.State), Run: run.ID, Text: fmt.Sprintf("%s (%s)", run.Approval.Reason, run.Changes)}
}
