package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

type runPath struct {
	Run string `path:"run" maxLength:"100" doc:"A run's ID."`
}

func (s *Server) runRoutes(g group) {
	list := route{"list-runs", "GET /runs", "List runs, newest first", viewers}
	registerWhole(g, list, list.operation(g.api, g.tag), s.listRuns)
	register(g, route{"start-run", "POST /runs", "Start a run", operators}, s.startRun)
	register(g, route{"get-run", "GET /runs/{run}", "Get a run with its timeline and diff", viewers}, s.getRun)
	register(g, route{"get-log", "GET /runs/{run}/log", "Read a run's log", viewers}, s.readLog)
}

func runView(ctx context.Context, run *lifecycle.Run) protocol.Run {
	info := cmp.Or(run.Commit, run.Revision.Info)
	view := protocol.Run{
		ID: run.ID, Stack: run.Record().Stack, Operation: run.Operation, State: run.State, Commit: run.Revision.Commit,
		Error: run.Error, Changes: run.Changes, Repository: run.Repository, Reason: run.Reason, Created: run.Created,
		By: run.By, Purpose: run.Purpose, Pull: run.Pull, Emergency: run.Emergency, Plan: run.Plans, Warnings: run.Warnings,
		Ref: run.Revision.At.Ref(), Subject: info.Subject, Author: info.Author,
		Rev: run.Rev, Inputs: run.Revision.Values, Unpromoted: run.Unpromoted,
	}
	if run.Wait != nil {
		// A failure further up is found by following the stacks in between, as far as the caller sees them.
		wait := run.Wait.SeenBy(func(stack string) bool { return sees(ctx, stack) })
		view.Waiting, view.WaitingFor, view.Blocked = wait.Reason, wait.On, run.NeedsPerson() && wait.Root == ""
	}
	if run.State.Final() {
		view.Ended = &run.Ended
	}
	return view
}

func runViews(ctx context.Context, runs []*lifecycle.Run) []protocol.Run {
	views := make([]protocol.Run, len(runs))
	for i, run := range runs {
		views[i] = runView(ctx, run)
	}
	return views
}

func (s *Server) run(ctx context.Context, id string) (*lifecycle.Run, error) {
	run, err := s.Store.Run(ctx, id)
	if errors.Is(err, store.ErrNotFound) || (err == nil && !sees(ctx, run.Stack)) {
		return nil, huma.Error404NotFound(fmt.Sprintf("there is no run %q; `stackrun runs` lists them", id))
	} else if err != nil {
		return nil, err
	}
	return run, s.permit(ctx, run.Stack, run.ID)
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
	return runView(ctx, run), nil
}

func (s *Server) startRun(ctx context.Context, in *body[protocol.NewRun]) (protocol.Run, error) {
	for _, urn := range slices.Concat(in.Body.Options.Targets, in.Body.Options.Replace) {
		if _, err := config.CheckURN(urn); err != nil {
			return protocol.Run{}, huma.Error400BadRequest(err.Error())
		}
	}
	hotfix := in.Body.Commit != "" || len(in.Body.Set) > 0
	if hotfix && in.Body.Operation != lifecycle.Up {
		return protocol.Run{}, huma.Error400BadRequest("--commit and --set make a hotfix, and so are only for up; leave them out")
	}
	request := lifecycle.RunRequest{By: personOf(ctx), Options: in.Body.Options, Emergency: in.Body.Emergency}
	return s.queue(ctx, in.Body.Stack, func(state *lifecycle.State) (*lifecycle.Run, error) {
		if hotfix {
			return state.Hotfix(in.Body.Commit, in.Body.Set, request)
		}
		return state.Start(in.Body.Operation, request)
	})
}

type runQuery struct {
	Run   string `path:"run" maxLength:"100" doc:"A run's ID."`
	Brief bool   `query:"brief" doc:"Leave out the diff."`
}

// timings returns how long each of a run's phases took.
func timings(run *lifecycle.Run, now time.Time) []protocol.Timing {
	if run.State.Final() {
		now = run.Ended
	}
	all := make([]protocol.Timing, len(run.Phases))
	for i, start := range slices.Backward(run.Phases) {
		// The times come from several machines' clocks.
		all[i] = protocol.Timing{Phase: start.Phase, Began: start.At, Seconds: max(0, now.Sub(start.At)).Round(time.Millisecond).Seconds()}
		now = start.At
	}
	return all
}

func (s *Server) getRun(ctx context.Context, in *runQuery) (protocol.RunDetail, error) {
	run, err := s.run(ctx, in.Run)
	if err != nil {
		return protocol.RunDetail{}, err
	}
	detail := protocol.RunDetail{Run: runView(ctx, run), Events: run.Events, Secrets: run.Secrets, Phases: timings(run, s.Store.Now())}
	detail.Applied, detail.RetriedBy, detail.SupersededBy = run.ShowsApplied(), run.RetriedBy, run.SupersededBy
	detail.Wrote, detail.Options, detail.InForce = run.Wrote() || detail.Applied, run.Options, run.OptionsInForce()
	detail.NewStack = run.Revision.Merge != nil && run.Revision.Merge.Way == config.Added
	if run.Wait != nil {
		detail.Gate = run.Wait.Gate
	}
	if a := run.Approval; a != nil {
		detail.Asks, detail.Lacks, detail.Deadlock, detail.Override, detail.Carry = a.Reason, a.Lacks, a.Deadlock, a.Override, a.Carry
		for _, grant := range a.Grants {
			detail.Approvals = append(detail.Approvals, grant.Request)
		}
	}
	err = s.offer(ctx, run, &detail)
	if err != nil || in.Brief {
		return detail, err
	}
	detail.Diff, err = objects.Diff(ctx, s.Artifacts, run.Diff)
	if detail.Diff != nil {
		detail.Unknowns = detail.Diff.Unknowns()
	}
	return detail, err
}
