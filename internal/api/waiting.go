package api

import (
	"context"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/activity"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/overview"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (s *Server) stacksInSight(ctx context.Context) ([]lifecycle.Stack, error) {
	stacks, err := s.Store.Stacks(ctx, "")
	return slices.DeleteFunc(stacks, func(stack lifecycle.Stack) bool { return !sees(ctx, stack.Name) }), err
}

func (s *Server) openRuns(ctx context.Context, stacks []lifecycle.Stack) ([]*lifecycle.Run, error) {
	var ids []string
	for _, stack := range stacks {
		ids = append(ids, stack.Open...)
	}
	return s.Store.RunsByID(ctx, ids)
}

func (s *Server) listWaiting(ctx context.Context, _ *struct{}) ([]protocol.Waiting, error) {
	stacks, err := s.stacksInSight(ctx)
	if err != nil {
		return nil, err
	}
	needs := make([][]protocol.Need, len(stacks))
	err = s.Store.Each(len(stacks), func(i int) (err error) {
		needs[i], err = s.needsOfCaller(ctx, stacks[i])
		return err
	})
	waiting := []protocol.Waiting{}
	for i, stack := range stacks {
		for _, need := range needs[i] {
			waiting = append(waiting, protocol.Waiting{Stack: stack.Name, Need: need})
		}
	}
	slices.SortStableFunc(waiting, func(a, b protocol.Waiting) int {
		return slices.Index(protocol.Needs, a.Need.Kind) - slices.Index(protocol.Needs, b.Need.Kind)
	})
	return waiting, err
}

// needsOfCaller returns each plan of a stack that the caller can approve, and the most
// pressing of its other needs that their role can meet.
func (s *Server) needsOfCaller(ctx context.Context, stack lifecycle.Stack) (needs []protocol.Need, err error) {
	caller := callerOf(ctx)
	if !caller.On(config.Admin, stack.Name) {
		stack.Interrupted = nil
	}
	if others := overview.Needs(stack, nil); len(others) > 0 && caller.On(config.Operator, stack.Name) {
		needs = append(needs, others[0])
	}
	if !caller.On(config.Approver, stack.Name) {
		return needs, nil
	}
	open, err := s.Store.RunsByID(ctx, stack.Open)
	if err != nil {
		return nil, err
	}
	for _, run := range open {
		awaits, err := s.awaitsCaller(ctx, run)
		if err != nil {
			return nil, err
		}
		if awaits {
			needs = append(needs, overview.ApprovalNeed(run))
		}
	}
	return needs, nil
}

// awaitsCaller reports whether a run would take the caller's approval and does not have it
// yet, or needs them as an admin.
func (s *Server) awaitsCaller(ctx context.Context, run *lifecycle.Run) (bool, error) {
	if run.State != lifecycle.AwaitingApproval {
		return false, nil
	}
	if run.Approval.Deadlock != "" && callerOf(ctx).On(config.Admin, run.Record().Stack) {
		return true, nil
	}
	why, err := s.refusal(ctx, run.Stack, approving(ctx, run))
	return why == "" && err == nil, err
}

type plansQuery struct {
	Stacks  []string `query:"stacks,explode" required:"true" maxItems:"200" doc:"The names of stacks, or patterns of them."`
	Pending bool     `query:"pending" doc:"Also list what can still lead to a plan."`
}

func (s *Server) listPlans(ctx context.Context, in *plansQuery) (protocol.Plans, error) {
	plans := protocol.Plans{Awaiting: []protocol.Run{}, Unplanned: []protocol.Run{}}
	chosen := config.Rights{{Role: config.Viewer, Stacks: in.Stacks}}
	if err := chosen.Check(); err != nil {
		return plans, huma.Error400BadRequest(err.Error())
	}
	matches := func(name string) bool { return chosen.On(config.Viewer, name) }
	var err error
	if in.Pending {
		// It is read first, so that no plan can follow an answer in which nothing is pending.
		if plans.Pending, err = s.pendingFor(ctx, matches); err != nil {
			return plans, err
		}
	}
	stacks, err := s.stacksInSight(ctx)
	if err != nil {
		return plans, err
	}
	runs, err := s.openRuns(ctx, slices.DeleteFunc(stacks, func(stack lifecycle.Stack) bool { return !matches(stack.Name) }))
	if err != nil {
		return plans, err
	}
	for _, run := range runs {
		switch {
		case run.State == lifecycle.AwaitingApproval:
			plans.Awaiting = append(plans.Awaiting, runView(ctx, run))
		case !run.State.Final() && run.Kind().Deploys && run.Approval == nil && !run.Wrote():
			plans.Unplanned = append(plans.Unplanned, runView(ctx, run))
		}
	}
	return plans, nil
}

// pendingFor describes what is under way for some stacks and for all that they wait for,
// as far as the caller can see.
func (s *Server) pendingFor(ctx context.Context, matches func(string) bool) ([]string, error) {
	stacks, err := s.stacksInSight(ctx)
	if err != nil {
		return nil, err
	}
	byName := map[string]lifecycle.Stack{}
	var queue, repositories []string
	for _, stack := range stacks {
		byName[stack.Name] = stack
		if matches(stack.Name) {
			queue = append(queue, stack.Name)
		}
	}
	relevant := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if stack, seen := byName[queue[0]]; seen && !relevant[stack.Name] {
			relevant[stack.Name] = true
			repositories = append(repositories, stack.Repository)
			queue = append(queue, stack.Watched()...)
		}
	}
	slices.Sort(repositories)
	return activity.Pending(ctx, s.Store, slices.Compact(repositories), func(name string) bool { return relevant[name] })
}
