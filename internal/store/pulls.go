package store

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/table"
)

// commandRetention is how long a command is remembered, so that delivering it again does nothing.
const commandRetention = 90 * 24 * time.Hour

// Pull returns a request's record.
func (s *Store) Pull(ctx context.Context, repository, key string) (pull.Pull, error) {
	return get[pull.Pull](ctx, s, pullKey(repository, key))
}

// UpdatePull changes or creates a request's record, together with its status and
// the wish for its comment to be brought up to date.
func (s *Store) UpdatePull(ctx context.Context, repository, key string, decide func(*pull.Pull) error) error {
	return s.update(ctx, func(t *tx) error { return t.updatePull(ctx, repository, key, false, decide) })
}

// updatePull asks for the comment if what it shows of the record has changed, or
// moved says that one of its runs has.
func (t *tx) updatePull(ctx context.Context, repository, key string, moved bool, decide func(*pull.Pull) error) error {
	p, _, err := load[pull.Pull](ctx, t, pullKey(repository, key))
	if err != nil {
		return err
	}
	p.Repository, p.Key = repository, key
	old := p
	old.Rows = slices.Clone(p.Rows)
	if err := decide(&p); err != nil {
		return err
	}
	if before := old.Summary(); p.Summary() != before || p.Open != old.Open {
		err = t.saveSummaries(ctx, &p, before)
	}
	if p.Number() > 0 && p.CallsForSweep(&old) {
		err = errors.Join(err, t.saveOpen(ctx, &p))
	}
	if p.Merged != old.Merged && p.Merged != "" {
		_, _, loadErr := load[string](ctx, t, mergeKey(repository, p.Merged))
		err = errors.Join(err, loadErr, put(t, mergeKey(repository, p.Merged), key, schedule{expires: t.now.Add(statusRetention)}))
	}
	if p.Number() > 0 && p.CallsForComment(&old, moved) {
		err = errors.Join(err, t.wantComment(ctx, repository, key))
	}
	if p.Served > old.Served {
		err = errors.Join(err, t.putOutcome(repository, key, old.Served, p.Served, pullOutcome(&p, p.Heard == old.Heard)))
	}
	return errors.Join(err, put(t, pullKey(repository, key), p, schedule{due: p.Due(t.now)}))
}

// AdoptPull gives a request that was stored before there were lists of open requests and of
// their heads its place in both. Its comment is made again, which notes the resources that it changes.
func (s *Store) AdoptPull(ctx context.Context, repository, key string, complete func(*pull.Pull)) error {
	return s.update(ctx, func(t *tx) error {
		p, _, err := load[pull.Pull](ctx, t, pullKey(repository, key))
		if err != nil || !p.Open {
			return err
		}
		complete(&p)
		// The writes rest on the request being open, even if they leave its record as it was.
		t.loaded[pullKey(repository, key)] = table.Record{Version: t.loaded[pullKey(repository, key)].Version}
		return errors.Join(t.saveSummaries(ctx, &p, p.Summary()), t.saveOpen(ctx, &p), t.wantComment(ctx, repository, key),
			put(t, pullKey(repository, key), p, schedule{due: p.Due(t.now)}))
	})
}

// ObserveForPull tells a review stack, or a record of previews, what a reading of
// its request says. Neither need exist yet.
func (s *Store) ObserveForPull(ctx context.Context, repository, name string, o lifecycle.Observation) error {
	return s.update(ctx, func(t *tx) error {
		state, err := t.loadState(ctx, name)
		if err != nil {
			return err
		}
		if stack := &state.Stack; stack.Repository != repository || stack.Pull != o.Pull {
			if stack.Repository != "" && !stack.Gone {
				return &NameTaken{stack.Repository}
			}
			stack.Repository, stack.Observation = repository, 0
		}
		state.Observe(o)
		return t.saveState(ctx, state)
	})
}

// Command is a comment that is addressed to stackrun, or a click on a button.
type Command struct {
	// ID is the same for each delivery of it.
	ID   string `json:"id"`
	Pull int    `json:"pull,omitempty"`
	// Comment is a hint: its author and its words are read from the host.
	Comment int64 `json:"comment,omitempty"`
	// Said digests the comment's words as they were delivered, which shows an edit that its times do not.
	Said string `json:"said,omitempty"`
	// Stack is the one that those words name, if any. It only says who may see the delivery.
	Stack string `json:"stack,omitempty"`
	// A click has these instead. They too are hints: the host's record of the delivery decides.
	User string    `json:"user,omitempty"`
	Verb pull.Verb `json:"verb,omitempty"`
	Run  string    `json:"run,omitempty"`
	Plan int       `json:"plan,omitempty"`

	// Delivery is the webhook's, for the log.
	Delivery string `json:"delivery,omitempty"`
	// NotBefore keeps other handlers away while one is serving it, or after a failure.
	NotBefore time.Time `json:"notBefore,omitzero"`
	Failures  int       `json:"failures,omitempty"`
	Done      bool      `json:"done,omitempty"`
	// Refused says why it was not carried out.
	Refused string `json:"refused,omitempty"`
}

func (t *tx) putCommand(key table.Key, c Command) error {
	switch {
	case c.Done:
		return put(t, key, c, schedule{expires: t.now.Add(commandRetention)})
	case c.NotBefore.After(t.now):
		return put(t, key, c, schedule{due: c.NotBefore})
	default:
		return put(t, key, c, schedule{due: t.now})
	}
}

func (t *tx) addCommand(ctx context.Context, repository string, c Command) error {
	key := commandKey(repository, c.ID)
	if _, known, err := load[Command](ctx, t, key); known || err != nil {
		return err
	}
	return t.putCommand(key, c)
}

// UpdateCommand changes a command's record, if it exists. What decide returns, if
// anything, is posted as a reply.
func (s *Store) UpdateCommand(ctx context.Context, key table.Key, decide func(c *Command, now time.Time) (reply string)) error {
	return s.update(ctx, func(t *tx) error {
		c, found, err := load[Command](ctx, t, key)
		if !found || c.Done {
			return err
		}
		if reply := decide(&c, t.now); reply != "" && c.Pull > 0 {
			_, repository := Parse(key)
			err = t.reply(repository, c.Pull, c.ID, reply)
		}
		return errors.Join(err, t.putCommand(key, c))
	})
}

// ParsePull returns the repository and the key of a request's record.
func ParsePull(key table.Key) (repository, pull string) {
	_, name := Parse(key)
	repository, pull, _ = strings.Cut(name, "#")
	return repository, pull
}

// PullRuns returns a request's runs: those of its rows, and then the deploys of the
// commit that merged it.
func (s *Store) PullRuns(ctx context.Context, p pull.Pull) ([]*lifecycle.Run, error) {
	var ids []string
	for _, row := range p.Rows {
		ids = append(ids, row.Run)
	}
	if p.Merged != "" {
		statuses, err := s.Statuses(ctx, p.Repository, p.Merged)
		if err != nil {
			return nil, err
		}
		for _, status := range statuses {
			if status.Relisted == "" {
				ids = append(ids, status.Run)
			}
		}
	}
	return s.RunsByID(ctx, slices.DeleteFunc(ids, func(id string) bool { return id == "" }))
}
