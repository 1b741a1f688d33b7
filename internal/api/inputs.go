package api

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

func (s *Server) inputRoutes(g group) {
	register(g, route{"set-inputs", "POST /inputs", "Set or unset a stack's inputs, and deploy them", releasers}, s.setInputs)
	register(g, route{"get-outcome", "GET /runs/{run}/outcome", "Say how the deploy stands that setting inputs led to", releasers}, s.getOutcome)
}

func (s *Server) setInputs(ctx context.Context, in *body[protocol.InputChange]) (protocol.Release, error) {
	asked := in.Body
	if len(asked.Values)+len(asked.Unset) == 0 {
		return protocol.Release{}, huma.Error400BadRequest("the request changes nothing; give values to set, or keys to unset")
	}
	for _, key := range asked.Unset {
		if _, both := asked.Values[key]; both {
			return protocol.Release{}, huma.Error400BadRequest(fmt.Sprintf("%.200q is both set and unset; choose one", key))
		}
	}
	if err := s.permitRelease(ctx, asked.Stack); err != nil {
		return protocol.Release{}, err
	}
	var run *lifecycle.Run
	state, err := s.Store.UpdateStack(ctx, asked.Stack, func(state *lifecycle.State) (err error) {
		run, err = state.Set(personOf(ctx), asked.Values, asked.Unset)
		return err
	})
	switch {
	case err != nil:
		return protocol.Release{}, err
	case run == nil:
		release := protocol.Release{Stack: asked.Stack, Live: live(state.Stack, asked), Reason: state.Stack.Decision.Reason}
		if !sees(ctx, asked.Stack) {
			release.Reason = bareReason(state.Stack, release.Live)
		}
		return release, nil
	case !sees(ctx, asked.Stack):
		err = s.Store.AddFollower(ctx, run.ID, personOf(ctx))
	}
	return protocol.Release{Stack: asked.Stack, Deploy: new(outcomeView(run, run))}, err
}

// bareReason says why nothing deploys, without the runs, people and errors that a decision names.
func bareReason(stack lifecycle.Stack, live bool) string {
	switch {
	case live:
		return "the stack is already deployed with that"
	case stack.Pin != nil:
		return "the stack is pinned by a rollback or a hotfix, and gets the values once it is unpinned"
	default:
		return "the stack cannot deploy now; an operator can see why with `stackrun explain " + stack.Name + "`"
	}
}

// permitRelease is the check of [Server.stack] for a caller who may not be able to see the stack.
func (s *Server) permitRelease(ctx context.Context, name string) error {
	if sees(ctx, name) {
		_, err := s.stack(ctx, name)
		return err
	}
	stack, err := s.Store.Stack(ctx, name)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return err
	case err == nil && !stack.Record().Previews() && callerOf(ctx).On(config.Releaser, name):
		return nil
	default:
		return huma.Error404NotFound(fmt.Sprintf("there is no stack %q whose inputs %s may set, as %s; check its name, or ask an admin",
			name, personOf(ctx), callerOf(ctx).Held()))
	}
}

// live reports whether a stack is deployed with a change.
func live(stack lifecycle.Stack, change protocol.InputChange) bool {
	if stack.Deployed == nil {
		return false
	}
	return !slices.ContainsFunc(differing(change.Values, stack.Deployed.Values), func(key string) bool {
		_, set := change.Values[key]
		return set || slices.Contains(change.Unset, key)
	})
}

// differing returns the keys that have different values in two sets, or are in only one.
func differing(a, b map[string]string) []string {
	keys := slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b)))))
	return slices.DeleteFunc(keys, func(key string) bool {
		valueA, inA := a[key]
		valueB, inB := b[key]
		return inA && inB && valueA == valueB
	})
}

func (s *Server) getOutcome(ctx context.Context, in *runPath) (protocol.Outcome, error) {
	first, err := s.ownDeploy(ctx, in.Run)
	last := first
	for err == nil && last.Successor() != "" {
		last, err = s.Store.Run(ctx, last.Successor())
	}
	if err != nil {
		return protocol.Outcome{}, err
	}
	return outcomeView(first, last), nil
}

// ownDeploy is [Server.run] for a caller who may know only of the deploys that they led to.
func (s *Server) ownDeploy(ctx context.Context, id string) (*lifecycle.Run, error) {
	run, err := s.Store.Run(ctx, id)
	follows := false
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = nil
	case err != nil:
	case sees(ctx, run.Stack):
		return run, s.permit(ctx, run.Stack, run.ID)
	case callerOf(ctx).On(config.Releaser, run.Stack):
		follows, err = s.Store.Follows(ctx, run.ID, personOf(ctx))
	}
	if err == nil && !follows {
		err = huma.Error404NotFound(fmt.Sprintf("there is no run %q that %s led to by setting inputs; use the ID that `stackrun set` printed", id, personOf(ctx)))
	}
	return run, err
}

// outcomeView leaves out the run's error and the gate's reason, which name resources, people
// and other stacks.
func outcomeView(first, last *lifecycle.Run) protocol.Outcome {
	view := protocol.Outcome{
		Run: last.ID, Operation: last.Operation, State: last.State, Commit: last.Revision.Commit, Path: protocol.RunPage(last.ID),
		Replaced: differing(first.Revision.Values, last.Revision.Values),
	}
	if last.Wait != nil && last.State.Waiting() {
		view.Gate, view.Held = last.Wait.Gate, last.NeedsPerson()
	}
	return view
}
