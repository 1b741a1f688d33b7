package control

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

// Trigger starts an operation for an event from outside. It returns what came of it;
// an error means that the event is wrong, or that it is worth sending again.
func (d *Dispatcher) Trigger(ctx context.Context, t protocol.Trigger) (outcome string, err error) {
	if !slices.Contains(config.ScheduledOperations, string(t.Operation)) {
		return "", fmt.Errorf("%.50q is not an operation; send one of %s", t.Operation, strings.Join(config.ScheduledOperations, ", "))
	}
	if lifecycle.ParseRecordID(t.Stack).Stack != t.Stack || t.Stack == "" || len(t.Stack) > 300 {
		return "", fmt.Errorf("%.100q is not a stack's name; send one that `stackrun stacks` lists", t.Stack)
	}
	_, err = d.Store.UpdateStack(ctx, t.Stack, func(s *lifecycle.State) error {
		if run, err := s.Trigger(t.Operation, t.ID); err != nil {
			outcome = "skipped: " + err.Error()
		} else {
			outcome = "run " + run.ID
		}
		return nil
	})
	if errors.Is(err, store.ErrNotFound) {
		return "", fmt.Errorf("there is no stack %q; send a name that `stackrun stacks` lists", t.Stack)
	}
	return outcome, err
}
