package control

import (
	"context"
	"errors"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
)

// Approvals takes people's answers to plans, from the API and from Git hosts alike.
type Approvals struct {
	Store *store.Store
	Hosts forge.Directory
}

var errNeedAuthors = errors.New("the commit's authors are needed")

// Answer approves or rejects a run's plan. It asks the host who wrote the commit only
// where a rule turns on that, so that a host which is down holds up no other approval.
func (a Approvals) Answer(ctx context.Context, run *lifecycle.Run, approve bool, by lifecycle.Approver) (*lifecycle.State, error) {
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
	state, err := a.Store.UpdateStack(ctx, run.Stack, event)
	if !errors.Is(err, errNeedAuthors) {
		return state, err
	}
	host, err := a.Hosts.Host(run.Repository)
	if err != nil {
		return nil, err
	}
	// A run that has waited may have moved on from the commit that caused it.
	for _, commit := range slices.Compact(append([]string{run.Revision.Commit}, run.Commits[:min(len(run.Commits), 1)]...)) {
		authors, err := host.Authors(ctx, run.Repository, commit)
		if err != nil {
			return nil, err
		}
		by.Authors = append(by.Authors, authors...)
	}
	asked = true
	return a.Store.UpdateStack(ctx, run.Stack, event)
}
