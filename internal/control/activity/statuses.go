package activity

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/store"
)

// stackOf returns the stack whose status it is, or "" for that of the settings or of a pull request.
func stackOf(status store.Status) string {
	if stack, own := strings.CutPrefix(status.Context, lifecycle.SettingsContext+"/"); own && status.Context != pull.Context {
		return stack
	}
	return ""
}

// StatusesInSight returns those of some statuses that someone may see. A pull request's
// sums up its previews, so it is made again from those in sight.
func StatusesInSight(ctx context.Context, s *store.Store, statuses []store.Status, sight Sight) (seen []store.Status, err error) {
	for _, status := range statuses {
		if stack := stackOf(status); stack != "" && !sight.sees(stack) {
			continue
		}
		if status.Context == pull.Context && sight != nil {
			if status.Status, status.Description, err = summaryInSight(ctx, s, status, sight); err != nil {
				return nil, err
			}
		}
		status.Description = lifecycle.HideRoot(status.Description, sight.sees)
		seen = append(seen, status)
	}
	return seen, nil
}

func summaryInSight(ctx context.Context, s *store.Store, status store.Status, sight Sight) (_ lifecycle.Status, description string, err error) {
	var p pull.Pull
	if status.Pull > 0 {
		p, err = s.Pull(ctx, status.Repository, strconv.Itoa(status.Pull))
	}
	if p.Head != status.Commit {
		readings, readErr := s.ReadingsOf(ctx, status.Repository, status.Commit)
		switch n := len(readings); {
		case n == 0 || readings[n-1].Pull == "":
		case len(readings[n-1].Problems) > 0:
			return lifecycle.StatusFailure, readings[n-1].Problems[0].Error(), errors.Join(err, readErr)
		case len(readings[n-1].Verdicts) > 0:
			return lifecycle.StatusSkipped, "Each of its previews has its own result", errors.Join(err, readErr)
		}
		// With no runs to go by, a failure must not pass for a success.
		return status.Status, "The Git host has the result of its previews", errors.Join(err, readErr)
	}
	p.Rows = slices.DeleteFunc(p.Rows, func(row pull.Row) bool { return !sight(row.Stack) })
	p.More, p.Notes, p.Settings = 0, nil, nil
	summary := p.Summary()
	if len(p.Rows) == 0 && len(p.Problems) == 0 {
		summary.Description = "No stack that you can see is touched"
	}
	return summary.Status, summary.Description, nil
}

// shown adds the runs that a commit's statuses stand for, of the stacks that are wanted.
func (t *tracer) shown(ctx context.Context, commit string, wanted func(stack string) bool) error {
	statuses, err := t.statusesOf(ctx, t.own(commit))
	if err != nil {
		return err
	}
	var ids []string
	for _, status := range statuses {
		if stack := stackOf(status); wanted(stack) && t.matters(stack) {
			ids = append(ids, status.Run)
		}
	}
	return t.show(ctx, commit, ids)
}

// previews adds the runs behind the status of a pull request or of a merge queue's entry. While the commit is
// a request's head, that one's record has the latest. Otherwise they are those of the last of its readings.
func (t *tracer) previews(ctx context.Context, readings []store.Reading) (err error) {
	statuses := t.statuses[t.own(t.commit)]
	i := slices.IndexFunc(statuses, func(status store.Status) bool { return status.Context == pull.Context })
	if i < 0 {
		return nil
	}
	var p pull.Pull
	if number := statuses[i].Pull; number > 0 {
		if p, err = t.store.Pull(ctx, t.repository, strconv.Itoa(number)); err != nil {
			return err
		}
	}
	if p.Behind() && p.Error == "" {
		t.moves = append(t.moves, moveOf("its pull request is being read"))
	}
	if p.Head != t.commit {
		return t.hearOfCommit(ctx, readings[max(0, len(readings)-1):])
	}
	var ids []string
	for _, row := range p.Rows {
		if (!row.Dropped || !p.Open) && t.sight.sees(row.Stack) {
			ids = append(ids, row.Run)
		}
	}
	return t.show(ctx, t.commit, ids)
}

// HasShown reports whether a commit has a status of a stack in sight. That may be all that is left of a
// destroyed one in its repository.
func HasShown(ctx context.Context, s *store.Store, repository, commit string, sight Sight) (bool, error) {
	statuses, err := s.Statuses(ctx, repository, commit)
	return slices.ContainsFunc(statuses, func(status store.Status) bool { return stackOf(status) != "" && sight.sees(stackOf(status)) }), err
}
