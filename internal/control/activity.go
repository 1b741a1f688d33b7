package control

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
)

// Pending describes what can still go on without a person or a later date.
//
// Work only moves one way, from requests to readings to runs to statuses, and
// each move is one commit. Looking in that order therefore cannot miss work that
// moves while it is being looked for.
func Pending(ctx context.Context, s *store.Store, installation *config.Installation) ([]string, error) {
	pending := []string{}
	for _, repository := range installation.Repositories {
		waiting, err := s.HasRequests(ctx, repository.Name)
		if err != nil {
			return nil, err
		}
		record, err := s.Repository(ctx, repository.Name)
		switch {
		case err != nil && !errors.Is(err, store.ErrNotFound):
			return nil, err
		case record.Behind() && record.Error != "":
			pending = append(pending, fmt.Sprintf("repository %s cannot be read: %s", repository.Name, record.Error))
		case record.Behind() || waiting:
			pending = append(pending, fmt.Sprintf("repository %s is being read", repository.Name))
		}
	}

	stacks, err := s.Stacks(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, stack := range stacks {
		runs, err := s.RunsByID(ctx, stack.Open)
		if err != nil {
			return nil, err
		}
		for _, run := range runs {
			// A run that has ended since its stack was read may have made way for
			// another, so it counts until the next look.
			if !run.NeedsPerson() {
				pending = append(pending, describeRun(run))
			}
		}
	}

	statuses, err := s.StatusesDue(ctx, time.Minute)
	for _, status := range statuses {
		if status.Pending() && status.Failures == 0 {
			pending = append(pending, fmt.Sprintf("status %s of %s is being posted", status.Context, lifecycle.Short(status.Commit)))
		}
	}
	return pending, err
}

func describeRun(run *lifecycle.Run) string {
	text := fmt.Sprintf("run %s of %s is %s", run.ID, run.Stack, run.State)
	if run.Wait != nil {
		text += ": " + run.Wait.Reason
	}
	return text
}
