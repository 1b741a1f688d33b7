package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/danielgtaylor/huma/v2"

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
	register(s, api, route{id: "cancel-run", pattern: "POST /runs/{run}/cancel", summary: "Cancel a run"}, s.act((*lifecycle.State).Cancel))
	register(s, api, route{id: "approve-run", pattern: "POST /runs/{run}/approve", summary: "Approve a run's plan"}, s.act((*lifecycle.State).Approve))
	register(s, api, route{id: "reject-run", pattern: "POST /runs/{run}/reject", summary: "Reject a run's plan"}, s.act((*lifecycle.State).Reject))
}

func runView(run *lifecycle.Run) protocol.Run {
	view := protocol.Run{
		ID: run.ID, Stack: run.Stack, Operation: run.Operation, State: run.State, Commit: run.Revision.Commit,
		Error: run.Error, Changes: run.Changes, Repository: run.Repository, Reason: run.Reason, Created: run.Created,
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
	return s.queue(ctx, in.Body.Stack, func(state *lifecycle.State) (*lifecycle.Run, error) {
		return state.Start(in.Body.Operation, personOf(ctx))
	})
}

func (s *Server) getRun(ctx context.Context, in *runPath) (protocol.RunDetail, error) {
	run, err := s.run(ctx, in.Run)
	if err != nil {
		return protocol.RunDetail{}, err
	}
	detail := protocol.RunDetail{Run: runView(run), Events: run.Events}
	if run.Diff == "" {
		return detail, nil
	}
	data, err := s.Artifacts.Get(ctx, objects.DiffKey(run.Diff))
	if errors.Is(err, objects.ErrNotFound) {
		// Artifacts expire before runs do.
		return detail, nil
	} else if err != nil {
		return detail, err
	}
	return detail, json.Unmarshal(data, &detail.Diff)
}

// act returns the handler of something that a person does to a run.
func (s *Server) act(event func(state *lifecycle.State, run, by string) error) func(context.Context, *runPath) (protocol.Run, error) {
	return func(ctx context.Context, in *runPath) (protocol.Run, error) {
		run, err := s.run(ctx, in.Run)
		if err != nil {
			return protocol.Run{}, err
		}
		state, err := s.Store.UpdateStack(ctx, run.Stack, func(state *lifecycle.State) error {
			return event(state, run.ID, personOf(ctx))
		})
		if err != nil {
			return protocol.Run{}, err
		}
		return runView(state.Run(run.ID)), nil
	}
}
