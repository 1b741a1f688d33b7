package api

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/stackrun/stackrun/internal/control/activity"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

type progressQuery struct {
	Repository string `query:"repository" required:"true" maxLength:"300" doc:"Its name."`
	Commit     string `query:"commit" doc:"A SHA, or its first 4 or more characters. The default is the head of the default branch."`
}

type statusQuery struct {
	Repository string `query:"repository" required:"true" maxLength:"300" doc:"Its name."`
	Commit     string `query:"commit" doc:"A SHA, or its first 4 or more characters. The default is the head of the default branch."`
	Previews   bool   `query:"previews" doc:"Add an entry for each preview that a pull request's one status sums up."`
}

func (s *Server) commitRoutes(g group) {
	register(g, route{"list-statuses", "GET /statuses", "List the statuses given to a commit", viewers}, s.listStatuses)
	register(g, route{"get-progress", "GET /progress", "Say what has come of a commit so far", viewers}, s.progress)
}

var shaPrefix = regexp.MustCompile(`^[0-9a-f]{4,40}$`)

// commit returns the whole SHA of a repository's commit, as a person has given it.
func (s *Server) commit(ctx context.Context, repository, given string) (string, error) {
	sha := strings.ToLower(strings.TrimSpace(given))
	if !shaPrefix.MatchString(sha) {
		return "", huma.Error400BadRequest(fmt.Sprintf("%.50q is no commit; give a SHA, or its first 4 or more characters", given))
	} else if len(sha) == 40 {
		return sha, nil
	}
	sha, err := activity.CompleteCommit(ctx, s.Store, repository, sha, sightOf(ctx))
	switch {
	case errors.Is(err, activity.ErrNoCommit):
		return "", huma.Error404NotFound(err.Error())
	case errors.Is(err, activity.ErrAmbiguous):
		return "", huma.Error400BadRequest(err.Error())
	default:
		return sha, err
	}
}

// commitOrHead is [Server.commit] with the head of the default branch as the default.
func (s *Server) commitOrHead(ctx context.Context, name, given string) (repository protocol.Repository, sha string, err error) {
	repository, err = s.named(ctx, name)
	if listed, installed := s.Installation.Current().Repository(name); err != nil && installed && len(given) == 40 {
		// The commit may have destroyed the last of the caller's stacks there.
		if shown, _ := activity.HasShown(ctx, s.Store, listed.Name, given, sightOf(ctx)); shown {
			repository, err = s.repository(ctx, listed.Name)
		}
	}
	if err != nil || given == "" {
		return repository, repository.Head, err
	}
	sha, err = s.commit(ctx, repository.Name, given)
	return repository, sha, err
}

func (s *Server) progress(ctx context.Context, in *progressQuery) (protocol.Progress, error) {
	// First, since its head is written after every stack has heard of that.
	repository, commit, err := s.commitOrHead(ctx, in.Repository, in.Commit)
	if err != nil {
		return protocol.Progress{}, err
	} else if commit == "" {
		return protocol.Progress{}, huma.Error404NotFound("stackrun has yet to read a commit of " + repository.Name + "; push one to its default branch")
	}
	a, err := activity.TellCommit(ctx, s.Store, repository.Name, commit, sightOf(ctx))
	p := protocol.Progress{
		Account: a.Account.Account, Verdicts: append([]protocol.Verdict{}, a.Verdicts...), Held: a.Held, Notes: append([]string{}, a.Notes...), Delivered: a.Delivered,
		Repository: repository, Stacks: []protocol.Follower{}, Statuses: statusViews(a.Statuses), Runs: []protocol.CommitRun{}, Pending: a.Pending,
	}
	for _, stack := range a.Stacks {
		p.Stacks = append(p.Stacks, followerView(stack, commit))
	}
	for _, run := range a.Runs {
		view := protocol.CommitRun{
			Run: runView(ctx, run.Run), Outcome: run.Outcome(), Why: run.Why,
			Held: run.Outcome() == protocol.OutcomeWaiting, Earlier: run.Earlier, Upstream: run.Upstream, Successor: run.Successor,
		}
		view.Waiting = run.Waiting
		if run.Earlier {
			view.Again = run.Again()
		}
		p.Runs = append(p.Runs, view)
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

func statusViews(statuses []store.Status) []protocol.CommitStatus {
	views := []protocol.CommitStatus{}
	for _, status := range statuses {
		views = append(views, protocol.CommitStatus{
			Context: status.Context, State: status.Status, Description: status.Description, Run: status.Run, Pull: status.Pull,
			Posted: !status.Pending() && status.Error == "", Error: status.Error,
		})
	}
	return views
}

func (s *Server) listStatuses(ctx context.Context, in *statusQuery) ([]protocol.CommitStatus, error) {
	repository, commit, err := s.commitOrHead(ctx, in.Repository, in.Commit)
	if err != nil {
		return nil, err
	}
	statuses, err := s.Store.Statuses(ctx, repository.Name, commit)
	if err != nil {
		return nil, err
	}
	statuses, err = activity.StatusesInSight(ctx, s.Store, statuses, sightOf(ctx))
	views := statusViews(statuses)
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
			description = lifecycle.HideRoot(description, func(stack string) bool { return sees(ctx, stack) })
			views = append(views, protocol.CommitStatus{
				Context: string(run.Operation) + " of " + run.Record().Stack, State: status, Description: description, Run: run.ID, Pull: summary.Pull,
			})
		}
	}
	return views, nil
}
