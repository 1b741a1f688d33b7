// Package approvals takes people's answers to plans, from the API and from Git hosts alike.
// Package lifecycle decides whether an answer counts; this one fetches the commit's authors
// when a rule needs them, and writes only the run's stack.
package approvals

import (
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
)

var errNeedAuthors = errors.New("the commit's authors are needed")

// Answer approves or rejects a run's plan. It asks the host who wrote the commit only
// where a rule turns on that, so that a host which is down holds up no other approval.
func Answer(ctx context.Context, records *store.Store, hosts forge.Directory, run *lifecycle.Run, approve bool, by lifecycle.Approver) (*lifecycle.State, error) {
	asked := false
	event := func(s *lifecycle.State) error {
		if !approve {
			return s.Reject(run.ID, by)
		}
		if !asked && !run.State.Final() && slices.ContainsFunc(s.Approvers(run), func(list config.Approvers) bool { return list.NotAuthor }) {
			return errNeedAuthors
		}
		return s.Approve(run.ID, by)
	}
	state, err := records.UpdateStack(ctx, run.Stack, event)
	if !errors.Is(err, errNeedAuthors) {
		return state, err
	}
	if by.Authors, err = authorsOf(ctx, records, hosts, run); err != nil {
		return nil, err
	}
	asked = true
	return records.UpdateStack(ctx, run.Stack, event)
}

// authorsOf returns who wrote a run's commit, and the commit that caused it, from which a
// run that has waited may have moved on. Where a force push has removed either, the
// commits that have the same files stand in for it.
func authorsOf(ctx context.Context, records *store.Store, hosts forge.Directory, run *lifecycle.Run) ([]string, error) {
	host, err := hosts.Host(run.Repository)
	if err != nil {
		return nil, err
	}
	var names []string
	ask := func(commits []string) (gone int, err error) {
		for _, commit := range commits {
			authors, err := host.Authors(ctx, run.Repository, commit)
			// GitHub answers 422 for a commit that it does not have.
			if forge.Answered(err, http.StatusNotFound) || forge.Answered(err, http.StatusUnprocessableEntity) {
				gone++
			} else if err != nil {
				return gone, err
			}
			names = append(names, authors...)
		}
		return gone, nil
	}
	gone, err := ask(slices.Compact(append([]string{run.Revision.Commit}, run.Commits[:min(len(run.Commits), 1)]...)))
	if err != nil || gone == 0 {
		return names, err
	}
	stack, err := records.Stack(ctx, run.Stack)
	if err != nil {
		return nil, err
	}
	// The run may have moved to the commit that took the place of the one that caused it.
	others := []string{run.Revision.Commit}
	for _, substitute := range stack.Substitutes(run) {
		others = append(others, substitute.Commit)
	}
	gone, err = ask(others)
	if err == nil && gone == len(others) {
		err = lifecycle.Refuse("the Git host does not have commit %s, so it cannot say who wrote it; push it again, or run `stackrun reject %s`", lifecycle.Short(run.Revision.Commit), run.ID)
	}
	return names, err
}
