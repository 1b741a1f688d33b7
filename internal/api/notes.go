package api

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

// notes returns all else that bears on what a stack will do next.
func (s *Server) notes(ctx context.Context, stack lifecycle.Stack, view protocol.Stack) ([]string, error) {
	notes := []string{}
	note := func(applies bool, format string, args ...any) {
		if applies {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	at := lifecycle.Moment
	for _, warning := range stack.Warnings {
		note(true, "WARNING: %s.", warning)
	}
	note(stack.PassedOver != "", "%s", stack.PassedOver)
	note(stack.Blind, "It watches the whole repository until a deploy has recorded all that it reads. The last could not: %s.", stack.Unrecorded)
	note(!stack.Blind && stack.Unrecorded != "", "What its runs read is not recorded (%s), so list any file outside its folder and libraries under `watch`.", stack.Unrecorded)
	note(stack.Desired != nil && stack.Desired.Underived, "Its manifests are too many to be read in full, so only its runs show which further libraries it uses.")
	if pause := stack.Pause; pause != nil {
		note(pause.Reason == "", "%s paused it at %s.", pause.By, at(pause.At))
		note(pause.Reason != "", "%s paused it at %s: %s", pause.By, at(pause.At), pause.Reason)
	}
	if pin := stack.Pin; pin != nil {
		note(true, "It is %s. `stackrun unpin %s` deploys its latest commit.", view.Pin.Text, stack.Name)
		if pin.Hotfix != nil {
			note(pin.Hotfix.Stays != "", "That pin does not lift itself, because %s.", pin.Hotfix.Stays)
		}
	}
	if freeze := view.Frozen; freeze != nil {
		note(true, "It is frozen, and only emergencies and rollbacks deploy until `%s`. %s", freeze.Thaw(), freeze)
	}
	note(len(view.StaleSecrets) > 0, "It was deployed with an old version of %s. `stackrun redeploy %s` deploys the same code with the current one.",
		strings.Join(view.StaleSecrets, ", "), stack.Name)
	note(view.Unchecked, "Its secrets cannot be read just now, so it may have an old version of one.")
	note(stack.Outside, "Its state was changed outside stackrun. Until an up succeeds, a plan that deletes or replaces anything waits for approval.")
	if drift := stack.Drift; drift != nil {
		note(true, "It has had drift since %s, now in %s. `stackrun show %s` lists it, and `stackrun revert %s` undoes it.",
			at(drift.Since), lifecycle.Count(len(drift.Keys), "place"), drift.Run, stack.Name)
		note(drift.HeldBack != "", "The drift is not reverted: %s.", drift.HeldBack)
	}
	note(stack.Drift == nil && stack.Refreshed != "", "Run %s has taken drift into its state, so the cloud may differ from the program until the next deploy; "+
		"`stackrun revert %s` puts the program's values back now.", stack.Refreshed, stack.Name)
	for _, timer := range stack.Timers {
		note(timer.Last == "", "Its next scheduled %s is at %s.", timer.Operation, at(timer.Next))
		note(timer.Last != "", "Its next scheduled %s is at %s. The last: %s.", timer.Operation, at(timer.Next), timer.Last)
	}
	for _, w := range stack.Warm {
		note(w.Idle() && w.Trust.Writes, "A warm runner waits until %s for its next run that writes.", at(stack.WarmUntil(w)))
		note(w.Idle() && !w.Trust.Writes, "A warm runner waits until %s for its next preview or drift check.", at(stack.WarmUntil(w)))
	}
	note(!stack.Expires().IsZero(), "Its TTL ends at %s.", at(stack.Expires()))
	note(stack.Teardown.Halted, "Its destroy did not succeed, and waits for `stackrun run %s destroy`.", stack.Name)
	note(!stack.Teardown.Halted && stack.Teardown.Failures > 0, "Its destroy has failed %s, and is tried again at %s.",
		lifecycle.Count(stack.Teardown.Failures, "time"), at(stack.Teardown.NotBefore))
	note(stack.Gone, "Nothing is left of it.")
	for _, name := range stack.References {
		if name == stack.Name || stack.Pull != "" || slices.Contains(stack.Settings.DependsOn, name) || !sees(ctx, name) {
			continue
		}
		other, err := s.Store.Stack(ctx, name)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		note(err == nil && !other.Gone, "Its state refers to %s; add `dependsOn: [%[1]s]`, so that it runs after that stack and when its outputs change.", name)
	}
	return notes, nil
}
