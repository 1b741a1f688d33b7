package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/store"
)

func (s *Server) actionRoutes(g group) {
	register(g, route{"list-waiting", "GET /waiting", "List what waits for the caller, the most pressing first", viewers}, s.listWaiting)
	register(g, route{"list-plans", "GET /plans", "List some stacks' waiting plans, and their runs that have none yet", viewers}, s.listPlans)
	register(g, route{"cancel-run", "POST /runs/{run}/cancel", "Cancel a run", operators}, s.cancelRun)
	register(g, route{"approve-run", "POST /runs/{run}/approve", "Approve a run's plan", approvers}, s.answer(true))
	register(g, route{"reject-run", "POST /runs/{run}/reject", "Reject a run's plan", approvers}, s.answer(false))
	register(g, route{"override-run", "POST /runs/{run}/override", "Release a plan that too few people can approve", admins}, s.override)
	register(g, route{"revert-drift", "POST /reversions", "Undo a stack's drift, under its approval rule", operators},
		func(ctx context.Context, in *body[protocol.Reversion]) (protocol.Run, error) {
			return s.queue(ctx, in.Body.Stack, func(state *lifecycle.State) (*lifecycle.Run, error) { return state.Revert(personOf(ctx)) })
		})
	register(g, route{"repeat-run", "POST /runs/{run}/rerun", "Run a stack's last deploy, a preview or a check again", operators}, s.rerun)
}

// repeatable returns a [*lifecycle.Refusal] if a run cannot be run again.
func (s *Server) repeatable(ctx context.Context, run *lifecycle.Run) error {
	if !run.Record().Previews() {
		stack, err := s.Store.Stack(ctx, run.Stack)
		if err != nil {
			return err
		}
		return stack.Repeatable(run)
	}
	p, err := s.Store.Pull(ctx, run.Repository, run.Pull)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return p.Repeatable(run)
}

func (s *Server) rerun(ctx context.Context, in *runPath) (protocol.Repeat, error) {
	run, err := s.run(ctx, in.Run)
	if err == nil {
		err = s.repeatable(ctx, run)
	}
	if err != nil {
		return protocol.Repeat{}, err
	}
	stack := run.Record().Stack
	if run.Record().Previews() {
		err := s.Store.Audit(ctx, lifecycle.Act{By: personOf(ctx), Action: "start preview", Stack: stack, Run: run.ID, Detail: "again, for request " + run.Pull})
		if err != nil {
			return protocol.Repeat{}, err
		}
		return protocol.Repeat{}, s.Store.UpdatePull(ctx, run.Repository, run.Pull, func(p *pull.Pull) error {
			p.Again(stack, "rerun-"+run.ID+"-"+strconv.FormatInt(s.Store.Now().Unix()/60, 10))
			return nil
		})
	}
	repeat, err := s.queue(ctx, stack, func(state *lifecycle.State) (*lifecycle.Run, error) { return state.Rerun(run, personOf(ctx)) })
	return protocol.Repeat{Run: &repeat}, err
}

// act does something to a run that a person has named.
func (s *Server) act(ctx context.Context, id string, do func(*lifecycle.Run) (*lifecycle.State, error)) (protocol.Run, error) {
	run, err := s.run(ctx, id)
	if err != nil {
		return protocol.Run{}, err
	}
	if run.State.Final() {
		return protocol.Run{}, huma.Error409Conflict(fmt.Sprintf("run %s has already ended: it %s; see `stackrun show %[1]s`", id, protocol.Phrase(run.State)))
	}
	state, err := do(run)
	if err != nil {
		return protocol.Run{}, err
	}
	return runView(ctx, state.Run(id)), nil
}

func (s *Server) cancelRun(ctx context.Context, in *runPath) (protocol.Run, error) {
	return s.act(ctx, in.Run, func(run *lifecycle.Run) (*lifecycle.State, error) {
		return s.Store.UpdateStack(ctx, run.Stack, func(state *lifecycle.State) error { return state.Cancel(run.ID, personOf(ctx)) })
	})
}

type planPath struct {
	Run  string `path:"run" maxLength:"100" doc:"A run's ID."`
	Plan int    `query:"plan" minimum:"0" doc:"The plan that was read. If the run is waiting with another, it is refused."`
}

// answer returns the handler that approves a plan, or rejects it.
func (s *Server) answer(approve bool) func(context.Context, *planPath) (protocol.Run, error) {
	return func(ctx context.Context, in *planPath) (protocol.Run, error) {
		return s.act(ctx, in.Run, func(run *lifecycle.Run) (*lifecycle.State, error) {
			// Without a number it is the plan of this moment, and no later one.
			by := lifecycle.Approver{Name: personOf(ctx), Plan: cmp.Or(in.Plan, run.Plans)}
			return s.Store.Answer(ctx, run, approve, by)
		})
	}
}

type overrideCall struct {
	Run  string `path:"run" maxLength:"100" doc:"A run's ID."`
	Body protocol.NewOverride
}

func (s *Server) override(ctx context.Context, in *overrideCall) (protocol.Run, error) {
	return s.act(ctx, in.Run, func(run *lifecycle.Run) (*lifecycle.State, error) {
		by := lifecycle.Approver{Name: personOf(ctx), Plan: cmp.Or(in.Body.Plan, run.Plans)}
		return s.Store.UpdateStack(ctx, run.Stack, func(state *lifecycle.State) error { return state.Override(run.ID, by, in.Body.Reason) })
	})
}
