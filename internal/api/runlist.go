package api

import (
	"context"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Under a filter, one request reads the history in batches, and looks at no more than searchDepth runs.
const (
	searchBatch = 100
	searchDepth = 500
)

type runsQuery struct {
	Stack      string   `query:"stack" maxLength:"300" doc:"Only this stack's runs."`
	States     []string `query:"state" maxItems:"10" enum:"queued,starting,running,awaiting_approval,succeeded,failed,crashed,cancelled,rejected,superseded" doc:"Only runs in one of these states."`
	Operations []string `query:"operation" maxItems:"10" enum:"preview,up,refresh,destroy,drift,inventory,state" doc:"Only runs of one of these operations."`
	Commit     string   `query:"commit" maxLength:"300" doc:"Only runs whose commit or artifact begins with this, of at least 4 characters."`
	Before     string   `query:"before" maxLength:"100" doc:"Only runs older than the one with this ID."`
	Limit      int      `query:"limit" minimum:"1" maximum:"500" default:"100" doc:"The most runs to return."`
}

func (q *runsQuery) filters() bool { return len(q.States)+len(q.Operations)+len(q.Commit) > 0 }

func (q *runsQuery) takes(run *lifecycle.Run) bool {
	return (len(q.States) == 0 || slices.Contains(q.States, string(run.State))) &&
		(len(q.Operations) == 0 || slices.Contains(q.Operations, string(run.Operation))) &&
		lifecycle.Abbreviates(q.Commit, run.Revision.Commit)
}

type runsPage struct {
	Next string `header:"Next-Before" doc:"Given as before, it asks for the next page. The last page has none. Under a filter, a page that is not the last may be short or empty."`
	Body []protocol.Run
}

// add adds the runs that a query takes, and reports whether one of them found no room.
func (p *runsPage) add(ctx context.Context, runs []*lifecycle.Run, q *runsQuery) (full bool) {
	for _, run := range runs {
		if !q.takes(run) {
			continue
		}
		if len(p.Body) == q.Limit {
			p.Next = p.Body[q.Limit-1].ID
			return true
		}
		p.Body = append(p.Body, runView(ctx, run))
	}
	return false
}

func (s *Server) listRuns(ctx context.Context, in *runsQuery) (*runsPage, error) {
	if in.Commit != "" && !lifecycle.IsAbbreviation(in.Commit) {
		return nil, huma.Error422UnprocessableEntity("commit takes 4 or more of the first characters of a SHA, or an artifact as runs show it")
	}
	stacks, all, err := s.scope(ctx, in.Stack)
	if err != nil {
		return nil, err
	}
	if slices.Equal(in.States, []string{string(lifecycle.AwaitingApproval)}) {
		return s.listAwaiting(ctx, in)
	}
	// One more than fits tells whether another page follows.
	batch := in.Limit + 1
	if in.filters() {
		batch = searchBatch
	}
	page, before := &runsPage{Body: []protocol.Run{}}, in.Before
	for range searchDepth / searchBatch {
		var runs []*lifecycle.Run
		if all {
			runs, err = s.Store.Runs(ctx, "", before, batch)
		} else {
			runs, err = s.Store.RunsOf(ctx, stacks, before, batch)
		}
		if err != nil || page.add(ctx, runs, in) || len(runs) < batch {
			return page, err
		}
		before = runs[batch-1].ID
	}
	page.Next = before
	return page, nil
}

// listAwaiting reads no history, since the stacks name every run that can await approval.
func (s *Server) listAwaiting(ctx context.Context, in *runsQuery) (*runsPage, error) {
	stacks, err := s.stacksInSight(ctx)
	if err != nil {
		return nil, err
	}
	runs, err := s.openRuns(ctx, slices.DeleteFunc(stacks, func(stack lifecycle.Stack) bool { return in.Stack != "" && stack.Name != in.Stack }))
	if err != nil {
		return nil, err
	}
	runs = slices.DeleteFunc(runs, func(run *lifecycle.Run) bool { return in.Before != "" && run.ID >= in.Before })
	slices.SortFunc(runs, func(a, b *lifecycle.Run) int { return strings.Compare(b.ID, a.ID) })
	page := &runsPage{Body: []protocol.Run{}}
	page.add(ctx, runs, in)
	return page, nil
}
