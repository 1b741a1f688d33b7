package api

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/activity"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

type progressQuery struct {
	Repository string `query:"repository" required:"true" maxLength:"300" doc:"Its name."`
	Commit     string `query:"commit" required:"true" pattern:"^[0-9a-f]{40}$" patternDescription:"a full SHA" doc:"A full SHA."`
}

type statusQuery struct {
	Repository string `query:"repository" required:"true" maxLength:"300" doc:"Its name."`
	Commit     string `query:"commit" pattern:"^[0-9a-f]{40}$" patternDescription:"a full SHA" doc:"The default is the head of the default branch."`
	Previews   bool   `query:"previews" doc:"Add an entry for each preview that a pull request's one status sums up."`
}

func (s *Server) commitRoutes(g group) {
	register(g, route{"list-statuses", "GET /statuses", "List the statuses given to a commit", viewers}, s.listStatuses)
	register(g, route{"get-progress", "GET /progress", "Say what has come of a commit so far", viewers}, s.progress)
}

func (s *Server) progress(ctx context.Context, in *progressQuery) (p protocol.Progress, err error) {
	p = protocol.Progress{Stacks: []protocol.Follower{}, Runs: []protocol.CommitRun{}}
	// First, since its head is written after every stack has heard of that.
	if p.Repository, err = s.named(ctx, in.Repository); err != nil {
		return p, err
	}
	trace, err := activity.TraceCommit(ctx, s.Store, p.Repository.Name, in.Commit)
	p.Pending, p.Statuses = append([]string{}, trace.Pending...), statusViews(ctx, trace.Statuses)
	if len(p.Pending) > 0 && sightOf(ctx) != nil {
		// These may name any stack.
		p.Pending = []string{"stackrun is still at work on the commit"}
	}
	for _, stack := range trace.Stacks {
		if sees(ctx, stack.Name) {
			p.Stacks = append(p.Stacks, followerView(stack, in.Commit))
		}
	}
	for _, run := range trace.Runs {
		if sees(ctx, run.Stack) {
			view := protocol.CommitRun{
				Run: runView(run.Run), Held: run.Held() && !run.State.Final(), Earlier: run.Earlier, Upstream: run.Upstream, Successor: run.Successor,
			}
			if run.Earlier {
				view.Again = run.Again()
			}
			p.Runs = append(p.Runs, view)
		}
	}
	return p, err
}

func followerView(stack lifecycle.Stack, commit string) protocol.Follower {
	view := protocol.Follower{
		Name: stack.Name, Source: stack.Settings.Source, Heard: stack.Decision.Commit, Broken: stack.Held(lifecycle.Broken), TagDeleted: stack.TagDeleted,
	}
	if stack.Decision.Commit == commit {
		view.Reason = stack.Decision.Reason
	}
	if stack.Desired != nil && !view.Broken {
		view.Heard = stack.Desired.Commit
	}
	return view
}

// statusViews returns the statuses that the caller can see.
func statusViews(ctx context.Context, statuses []store.Status) []protocol.CommitStatus {
	views := []protocol.CommitStatus{}
	for _, status := range statuses {
		if status.Pull > 0 && status.Status == lifecycle.StatusFailure && sightOf(ctx) != nil {
			status.Description = "A preview failed, or the pull request's settings have a fault"
		}
		if stack, own := strings.CutPrefix(status.Context, lifecycle.SettingsContext+"/"); !own || stack == config.PreviewName || sees(ctx, stack) {
			views = append(views, protocol.CommitStatus{
				Context: status.Context, State: status.Status, Description: status.Description, Run: status.Run, Pull: status.Pull,
				Posted: !status.Pending() && status.Error == "", Error: status.Error,
			})
		}
	}
	return views
}

func (s *Server) listStatuses(ctx context.Context, in *statusQuery) ([]protocol.CommitStatus, error) {
	repository, err := s.named(ctx, in.Repository)
	if err != nil {
		return nil, err
	}
	statuses, err := s.Store.Statuses(ctx, repository.Name, cmp.Or(in.Commit, repository.Head))
	views := statusViews(ctx, statuses)
	if i := slices.IndexFunc(statuses, func(status store.Status) bool { return status.Pull > 0 }); i >= 0 && in.Previews {
		return s.addPreviews(ctx, views, repository.Name, statuses[i].CommitStatus)
	}
	return views, err
}

// addPreviews adds the runs behind a request's status, unless it has moved on to another commit.
func (s *Server) addPreviews(ctx context.Context, views []protocol.CommitStatus, repository string, summary lifecycle.CommitStatus) ([]protocol.CommitStatus, error) {
	p, err := s.Store.Pull(ctx, repository, strconv.Itoa(summary.Pull))
	if err != nil || p.Head != summary.Commit {
		return views, err
	}
	p.Merged = ""
	runs, err := s.Store.PullRuns(ctx, p)
	if err != nil {
		return nil, err
	}
	for _, run := range runs {
		if sees(ctx, run.Stack) {
			status, description := run.Describe()
			views = append(views, protocol.CommitStatus{
				Context: string(run.Operation) + " of " + run.Record().Stack, State: status, Description: description, Run: run.ID, Pull: summary.Pull,
			})
		}
	}
	return views, nil
}
