// Package activity says what is going on: the [Account] of a commit or of a delivery,
// and whether anything is still under way. It only reads the table, and shows a
// caller only the stacks in their [Sight].
package activity

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/table"
)

// horizon is beyond the due time of anything that is under way.
const horizon = 10 * time.Minute

// Pending describes what can still go on without a person or a later date, in some
// repositories and for the stacks in sight.
//
// Work moves between records while they are being read, from one stack to the next
// among others. Each move is one commit, and leaves a trace on a stack or its next
// record due, so an empty answer is given only if a second look finds the same.
func Pending(ctx context.Context, s *store.Store, repositories []string, sight Sight) ([]string, error) {
	first, err := look(ctx, s, repositories, sight)
	if err != nil || len(first.pending) > 0 {
		return first.pending, err
	}
	second, err := look(ctx, s, repositories, sight)
	if err == nil && len(second.pending) == 0 && !slices.Equal(first.traces, second.traces) {
		second.add("the stacks are changing")
	}
	return second.pending, err
}

type activity struct {
	store           *store.Store
	repositories    []string
	sight           Sight
	pending, traces []string
	// seen names the stacks in sight.
	seen []string
}

func (a *activity) add(format string, args ...any) {
	a.pending = append(a.pending, fmt.Sprintf(format, args...))
}

// look goes the way that work does: from requests to readings to runs to statuses.
func look(ctx context.Context, s *store.Store, repositories []string, sight Sight) (*activity, error) {
	a := &activity{store: s, repositories: repositories, sight: sight, pending: []string{}}
	for _, repository := range repositories {
		if err := a.repository(ctx, repository); err != nil {
			return a, err
		}
	}
	stacks, err := s.Stacks(ctx, "")
	if err != nil {
		return a, err
	}
	for _, stack := range stacks {
		if err := a.stack(ctx, stack); err != nil {
			return a, err
		}
	}
	return a, a.due(ctx)
}

func (a *activity) repository(ctx context.Context, name string) error {
	waiting, err := a.store.HasRequests(ctx, name)
	if err != nil {
		return err
	}
	record, err := a.store.Repository(ctx, name)
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return err
	case record.Behind() && record.Error != "":
		a.add("repository %s cannot be read: %s", name, record.Error)
	case record.Behind() || waiting:
		a.add("repository %s is being read", name)
	}
	return nil
}

func (a *activity) stack(ctx context.Context, stack lifecycle.Stack) error {
	if !a.sight.sees(stack.Name) {
		return nil
	}
	a.seen = append(a.seen, stack.Name)
	a.traces = append(a.traces, fmt.Sprint(stack.Name, stack.Open, stack.Writes, stack.PeerView()))
	runs, err := a.store.RunsByID(ctx, stack.Open)
	if err != nil {
		return err
	}
	for _, run := range runs {
		// A run that has ended since its stack was read may have made way for
		// another, so it counts until the next look.
		if run.Held() {
			continue
		}
		text := fmt.Sprintf("run %s of %s %s", run.ID, run.Record().Stack, protocol.Phrase(run.State))
		if run.Wait != nil {
			text += ": " + run.Wait.Reason
		}
		a.add("%s", text)
	}
	return nil
}

// due looks at what no list has. The index may miss the newest of it.
func (a *activity) due(ctx context.Context) error {
	keys, err := a.store.Table.Due(ctx, a.store.Now().Add(horizon))
	if err != nil {
		return err
	}
	var messages []table.Key
	for _, key := range keys {
		switch kind, name := store.Parse(key); {
		case kind == store.KindStatus:
			messages = append(messages, key)
		case kind == store.KindFreezes:
			err = errors.Join(err, a.freezes(ctx))
		case a.hidden(kind, name):
		case kind == store.KindCommand:
			err = errors.Join(err, a.command(ctx, name, key.Sort))
		case kind == store.KindLinks:
			a.add("the stacks that wait for %s are being told", name)
		case kind == store.KindOpen:
			err = errors.Join(err, a.sweep(ctx, name))
		case kind == store.KindPull:
			err = errors.Join(err, a.pull(ctx, key))
		case kind == store.KindStack && lifecycle.ParseRecordID(name).Previews():
			err = errors.Join(err, a.previews(ctx, name))
		}
	}
	statuses, statusErr := a.store.StatusesAt(ctx, messages)
	for _, status := range statuses {
		if status.Failures == 0 {
			err = errors.Join(err, a.message(ctx, status))
		}
	}
	return errors.Join(err, statusErr)
}

func (a *activity) message(ctx context.Context, status store.Status) (err error) {
	if a.sight == nil {
		a.add("%s is being sent", status)
		return nil
	} else if !slices.Contains(a.repositories, status.Repository) {
		return nil
	}
	seen, sv := true, newSieve(a.store, reach{sight: a.sight})
	switch {
	case status.Event != nil:
		seen = a.sight(status.Event.Stack)
	case status.Comment != nil && status.Comment.Command != "":
		seen, err = sv.storedCommand(ctx, status.Repository, status.Comment.Command)
	case status.Comment != nil:
		seen, err = sv.pull(ctx, status.Repository, strconv.Itoa(status.Comment.Pull))
	case stackOf(status) != "":
		seen = a.sight(stackOf(status))
	case status.Pull > 0:
		seen, err = sv.pull(ctx, status.Repository, strconv.Itoa(status.Pull))
	}
	if seen {
		a.add("a message about %s is being sent", status.Repository)
	}
	return err
}

func (a *activity) command(ctx context.Context, repository, id string) (err error) {
	seen := a.sight == nil
	if !seen {
		seen, err = newSieve(a.store, reach{sight: a.sight}).storedCommand(ctx, repository, id)
	}
	if seen {
		a.add("a command for %s is being served", repository)
	}
	return err
}

// freezes looks at their record, which may be due only for an end that is yet to come.
func (a *activity) freezes(ctx context.Context) error {
	untold, err := a.store.FreezesUntold(ctx)
	if slices.ContainsFunc(untold, func(pattern string) bool {
		return a.sight == nil || slices.ContainsFunc(a.seen, func(stack string) bool { return config.Matches(pattern, stack) })
	}) {
		a.add("the stacks are being told of a freeze")
	}
	return err
}

// sweep looks at a repository's open requests, some of which may be waiting for the host to have room.
func (a *activity) sweep(ctx context.Context, repository string) error {
	open, err := a.store.OpenPulls(ctx, repository)
	if open.Raised > open.Served || open.Soon {
		a.add("the open pull requests of %s are being brought up to date", repository)
	}
	return err
}

// previews looks at a request's record of a stack, which may be due only for an idle task.
func (a *activity) previews(ctx context.Context, name string) error {
	record, err := a.store.Stack(ctx, name)
	if len(record.Open) > 0 || len(record.Warm) == 0 {
		a.add("a preview of %s is under way", lifecycle.ParseRecordID(name).Stack)
	}
	return err
}

func (a *activity) hidden(kind store.Kind, name string) bool {
	if kind == store.KindStack || kind == store.KindLinks {
		return !a.sight.sees(name)
	}
	repository, _, _ := strings.Cut(name, "#")
	return a.sight != nil && !slices.Contains(a.repositories, repository)
}

func (a *activity) pull(ctx context.Context, key table.Key) error {
	repository, name := store.ParsePull(key)
	p, err := a.store.Pull(ctx, repository, name)
	switch {
	case a.sight != nil && !a.sight.seesPull(p):
		// The reading may find that it has come to touch a stack in sight.
		if text := "repository " + repository + " is being read"; (p.Behind() || p.Next.IsZero()) && !slices.Contains(a.pending, text) {
			a.add("%s", text)
		}
	case p.Behind() && p.Error != "":
		a.add("request %s of %s cannot be read: %s", name, repository, p.Error)
	case p.Behind() || p.Next.IsZero():
		a.add("request %s of %s is being read", name, repository)
	}
	return err
}
