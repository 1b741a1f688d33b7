package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

type runPath struct {
	Run string `path:"run" maxLength:"100"`
}

type runsQuery struct {
	Stack  string `query:"stack" maxLength:"300" doc:"Only this stack's runs."`
	Before string `query:"before" maxLength:"100" doc:"Only runs older than the one with this ID."`
	Limit  int    `query:"limit" minimum:"1" maximum:"500" default:"100"`
}

func (s *Server) runRoutes(api huma.API) {
	register(s, api, route{id: "list-runs", pattern: "GET /runs", summary: "List runs, newest first"}, s.listRuns)
	register(s, api, route{id: "start-run", pattern: "POST /runs", summary: "Start a run"}, s.startRun)
	register(s, api, route{id: "get-run", pattern: "GET /runs/{run}", summary: "Get a run with its timeline and diff"}, s.getRun)
	register(s, api, route{id: "get-log", pattern: "GET /runs/{run}/log", summary: "Read a run's log"}, s.readLog)
	register(s, api, route{id: "cancel-run", pattern: "POST /runs/{run}/cancel", summary: "Cancel a run"}, s.cancelRun)
	register(s, api, route{id: "approve-run", pattern: "POST /runs/{run}/approve", summary: "Approve a run's plan"}, s.answer(true))
	register(s, api, route{id: "reject-run", pattern: "POST /runs/{run}/reject", summary: "Reject a run's plan"}, s.answer(false))
}

func runView(run *lifecycle.Run) protocol.Run {
	view := protocol.Run{
		ID: run.ID, Stack: lifecycle.Subject(run.Stack), Operation: run.Operation, State: run.State, Commit: run.Revision.Commit,
		Error: run.Error, Changes: run.Changes, Repository: run.Repository, Reason: run.Reason, Created: run.Created,
		By: run.By, Purpose: run.Purpose, Pull: run.Pull, Emergency: run.Emergency, Plan: run.Plans, Warnings: run.Warnings,
	}
	if run.Wait != nil {
		view.Waiting = run.Wait.Reason
	}
	if run.State.Final() {
		view.Ended = &run.Ended
	}
	return view
}

func runViews(runs []*lifecycle.Run) []protocol.Run {
	views := make([]protocol.Run, len(runs))
	for i, run := range runs {
		views[i] = runView(run)
	}
	return views
}

func (s *Server) run(ctx context.Context, id string) (*lifecycle.Run, error) {
	run, err := s.Store.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, huma.Error404NotFound(fmt.Sprintf("there is no run %q; `stackrun runs` lists them", id))
	}
	return run, err
}

func (s *Server) listRuns(ctx context.Context, in *runsQuery) ([]protocol.Run, error) {
	if in.Stack != "" {
		if _, err := s.stack(ctx, in.Stack); err != nil {
			return nil, err
		}
	}
	runs, err := s.Store.Runs(ctx, in.Stack, in.Before, in.Limit)
	if err != nil {
		return nil, err
	}
	return runViews(runs), nil
}

// change applies an event to a stack that a person has named.
func (s *Server) change(ctx context.Context, stack string, event func(*lifecycle.State) error) (*lifecycle.State, error) {
	if _, err := s.stack(ctx, stack); err != nil {
		return nil, err
	}
	return s.Store.UpdateStack(ctx, stack, event)
}

// queue is [Server.change] for an event that makes a run.
func (s *Server) queue(ctx context.Context, stack string, event func(*lifecycle.State) (*lifecycle.Run, error)) (protocol.Run, error) {
	var run *lifecycle.Run
	_, err := s.change(ctx, stack, func(state *lifecycle.State) (err error) {
		run, err = event(state)
		return err
	})
	if err != nil {
		return protocol.Run{}, err
	}
	return runView(run), nil
}

func (s *Server) startRun(ctx context.Context, in *body[protocol.NewRun]) (protocol.Run, error) {
	for _, urn := range slices.Concat(in.Body.Options.Targets, in.Body.Options.Replace) {
		if _, err := config.CheckURN(urn); err != nil {
			return protocol.Run{}, huma.Error400BadRequest(err.Error())
		}
	}
	return s.queue(ctx, in.Body.Stack, func(state *lifecycle.State) (*lifecycle.Run, error) {
		return state.Start(in.Body.Operation, lifecycle.Order{By: personOf(ctx), Options: in.Body.Options, Emergency: in.Body.Emergency})
	})
}

func (s *Server) getRun(ctx context.Context, in *runPath) (protocol.RunDetail, error) {
	run, err := s.run(ctx, in.Run)
	if err != nil {
		return protocol.RunDetail{}, err
	}
	detail := protocol.RunDetail{Run: runView(run), Events: run.Events, Secrets: run.Secrets}
	if run.Approval != nil {
		detail.Approvals = run.Approval.Grants
	}
	if detail.Diff, err = objects.Diff(ctx, s.Artifacts, run.Diff); detail.Diff != nil {
		detail.Unknowns = detail.Diff.Unknowns()
	}
	return detail, err
}

// act does something to a run that a person has named.
func (s *Server) act(ctx context.Context, id string, do func(*lifecycle.Run) (*lifecycle.State, error)) (protocol.Run, error) {
	run, err := s.run(ctx, id)
	if err != nil {
		return protocol.Run{}, err
	}
	if run.State.Final() {
		return protocol.Run{}, huma.Error409Conflict(fmt.Sprintf("run %s has already ended as %s; see `stackrun show %[1]s`", id, run.State))
	}
	state, err := do(run)
	if err != nil {
		return protocol.Run{}, err
	}
	return runView(state.Run(id)), nil
}

func (s *Server) cancelRun(ctx context.Context, in *runPath) (protocol.Run, error) {
	return s.act(ctx, in.Run, func(run *lifecycle.Run) (*lifecycle.State, error) {
		return s.Store.UpdateStack(ctx, run.Stack, func(state *lifecycle.State) error { return state.Cancel(run.ID, personOf(ctx)) })
	})
}

type planPath struct {
	Run  string `path:"run" maxLength:"100"`
	Plan int    `query:"plan" minimum:"0" doc:"The plan that was read. If the run is waiting with another, it is refused."`
}

// answer returns the handler that approves a plan, or rejects it.
func (s *Server) answer(approve bool) func(context.Context, *planPath) (protocol.Run, error) {
	return func(ctx context.Context, in *planPath) (protocol.Run, error) {
		return s.act(ctx, in.Run, func(run *lifecycle.Run) (*lifecycle.State, error) {
			// Without a number it is the plan of this moment, and no later one.
			by := lifecycle.Approver{Name: personOf(ctx), Plan: cmp.Or(in.Plan, run.Plans)}
			return control.Approvals{Store: s.Store, Hosts: s.Runners.Hosts}.Answer(ctx, run, approve, by)
		})
	}
}
