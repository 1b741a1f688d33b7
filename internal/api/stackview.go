package api

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/overview"
	"github.com/stackrun/stackrun/internal/protocol"
)

// stackView is what a stack's own record says.
func stackView(stack lifecycle.Stack) protocol.Stack {
	view := protocol.Stack{
		Name: stack.Name, State: stack.Health(), Repository: stack.Repository,
		Dir: stack.Settings.Dir, Follows: stack.Settings.Source.String(), Profile: stack.Settings.Profile,
		OpenRuns: append([]string{}, stack.Open...), Removed: stack.Held(lifecycle.Removed),
		DependsOn: stack.Settings.DependsOn, PromoteFrom: stack.Settings.PromoteFrom, Paused: stack.Pause != nil, Pinned: stack.Pin != nil, Pull: stack.Pull,
		Inputs: inputViews(stack),
	}
	if expires := stack.Expires(); !expires.IsZero() {
		view.Expires = &expires
	}
	if stack.Pull != "" {
		view.Follows = "request " + stack.Pull
	}
	if pin := stack.Pin; pin != nil {
		view.Pin = &protocol.Pin{Purpose: lifecycle.Rollback, Run: pin.Run, By: pin.By, At: pin.At, Text: pin.String() + " of " + pin.By + pin.Until()}
		if pin.Hotfix != nil {
			view.Pin.Purpose = lifecycle.Hotfix
		}
	}
	for _, create := range stack.Interrupted {
		view.Interrupted = append(view.Interrupted, protocol.Interrupted{URN: create.URN, ID: create.Journaled, Decided: create.Decided()})
	}
	if last := stack.Attempted; last != nil {
		view.Destroyed = last.Operation == lifecycle.Destroy && last.State == lifecycle.Succeeded
	}
	if stack.Deployed != nil {
		view.Commit, view.Deployed, view.DeployedBy = stack.Deployed.Commit, &stack.Deployed.At, stack.Deployed.Run
	}
	return view
}

// inputViews returns the inputs that a stack declares, and any others that it is deployed with.
func inputViews(stack lifecycle.Stack) (views []protocol.Input) {
	var deployed map[string]string
	if stack.Deployed != nil {
		deployed = stack.Deployed.Values
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(stack.Settings.Inputs)), maps.Keys(deployed))
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		view := protocol.Input{Key: key, Pattern: stack.Settings.Inputs[key], Deployed: deployed[key]}
		if value, set := stack.Values[key]; set && view.Pattern != "" {
			view.Wanted = &value
		}
		views = append(views, view)
	}
	return views
}

// openView is [stackView] with what only the stack's open runs and the freezes can tell.
func (s *Server) openView(ctx context.Context, stack lifecycle.Stack, open []*lifecycle.Run, freezes lifecycle.Freezes) protocol.Stack {
	view := stackView(stack)
	view.Needs, view.Frozen = overview.Needs(stack, open), freezes.On(stack.Name, s.Store.Now())
	if len(view.Needs) > 0 {
		view.Need = &view.Needs[0]
	}
	if current := overview.Current(open); current != nil {
		view.Current = new(runView(ctx, current))
	}
	view.States = protocol.StatesOf(view)
	return view
}

// fullView is [Server.openView] with what only the secrets can tell.
func (s *Server) fullView(ctx context.Context, stack lifecycle.Stack, open []*lifecycle.Run, freezes lifecycle.Freezes) protocol.Stack {
	view := s.openView(ctx, stack, open, freezes)
	// People have to see their stacks in an incident, which may be that secrets cannot be read.
	uses, err := s.survey().Uses(ctx, stack)
	if view.Unchecked = err != nil; view.Unchecked {
		slog.WarnContext(ctx, "comparing a stack's secrets", "stack", stack.Name, "error", err)
	}
	for _, use := range uses {
		if use.Stale() {
			view.StaleSecrets = append(view.StaleSecrets, use.Secret)
		}
	}
	return view
}
