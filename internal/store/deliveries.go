package store

import (
	"context"
	"errors"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/table"
)

const deliveryRetention = 30 * 24 * time.Hour

// Delivery is the history of a webhook, or of a poll that found something.
type Delivery struct {
	ID string `json:"id"`
	// Repository is empty if the delivery named none that the installation serves.
	Repository string `json:"repository,omitempty"`
	Request
	// Ticket is the count of its repository's or pull request's requests with this one.
	// The first reading to have served as many is the one that it led to.
	Ticket int64 `json:"ticket,omitempty"`
	// Ignored says why nothing was asked for.
	Ignored string `json:"ignored,omitempty"`
	// Poll is what a poll found.
	Poll *Outcome `json:"poll,omitempty"`
}

// Outcome is what came of reading a repository or a pull request.
type Outcome struct {
	// Unchanged is true if an earlier reading had seen the same.
	Unchanged bool `json:"unchanged,omitempty"`
	// Followed are the branches and tags that stacks follow. It is nil if there are too many to keep.
	Followed []config.Source `json:"followed,omitempty"`
	// Tips holds their commits, by the refs' full names. A pull request's head is under "".
	Tips map[string]string `json:"tips,omitempty"`
	// Reading is the ID of the [Reading], if that has brought anything new. Found is the
	// reading itself, on its way to being stored.
	Reading string   `json:"reading,omitempty"`
	Found   *Reading `json:"-"`
	// An outcome from before there were such records has up to 50 Verdicts of its own.
	// MoreRuns and MoreIdle count what did not fit.
	Verdicts []Verdict `json:"verdicts,omitempty"`
	MoreRuns int       `json:"moreRuns,omitempty"`
	MoreIdle int       `json:"moreIdle,omitempty"`
	// Summary is a pull request's status at the time.
	Summary  string          `json:"summary,omitempty"`
	Problems config.Problems `json:"problems,omitempty"`
	Notes    []string        `json:"notes,omitempty"`
}

func (t *tx) putDelivery(d Delivery) error {
	return put(t, deliveryKey(d.Repository, d.ID), d, schedule{expires: t.now.Add(deliveryRetention)})
}

// AddIgnored stores a delivery that asks for nothing, with a single call to the table.
func (s *Store) AddIgnored(ctx context.Context, repository string, request Request, why string) error {
	return s.update(ctx, func(t *tx) error {
		request.Received = t.now
		return t.putDelivery(Delivery{ID: newID(t.now), Repository: repository, Request: request, Ignored: why})
	})
}

// putOutcome stores what came of a reading, under the last ticket that it served. One that has served
// none was a poll, which is worth a delivery of its own if it has found something.
func (t *tx) putOutcome(repository, pull string, after, served int64, o Outcome) error {
	if o.Found != nil {
		found := *o.Found
		o.Reading, found.Pull, found.After, found.Served = found.ID, pull, after, served
		if err := t.putReading(repository, found); err != nil {
			return err
		}
	}
	switch {
	case served > after:
		return put(t, outcomeKey(repository, pull, served), o, schedule{expires: t.now.Add(deliveryRetention + time.Hour)})
	case o.Found != nil:
		return t.putDelivery(Delivery{ID: newID(t.now), Repository: repository, Request: Request{Received: t.now}, Poll: &o})
	default:
		return nil
	}
}

func pullOutcome(p *pull.Pull, unchanged bool) Outcome {
	o := Outcome{Unchanged: unchanged, Summary: p.Summary().Description, Problems: p.Problems, Notes: p.Notes[:min(len(p.Notes), 10)]}
	switch {
	case p.Merged != "":
		o.Summary = "The pull request is merged; the push of its merge is what deploys"
	case !p.Open:
		o.Summary = "The pull request is closed"
	}
	if p.Head != "" {
		o.Tips = map[string]string{"": p.Head}
	}
	if unchanged || p.Head == "" || !p.Open {
		return o
	}
	o.Found = &Reading{ID: "pull:" + outcomeKey(p.Repository, p.Key, p.Served).Sort, Heads: []Head{{Commit: p.Head}}, Problems: p.Problems}
	for _, row := range p.Rows {
		if !row.Dropped && row.Run != "" {
			o.Found.Verdicts = append(o.Found.Verdicts, Verdict{Stack: row.Stack, Decision: lifecycle.Decision{Commit: p.Head, Run: row.Run, Reason: "a pull request changes it"}})
		}
	}
	return o
}

// Deliveries returns up to limit deliveries of some repositories, newest first. "" stands
// for those that named none of the installation's.
func (s *Store) Deliveries(ctx context.Context, repositories []string, before string, limit int) ([]Delivery, error) {
	return newest(ctx, s, rangesOf(repositories, deliveryKey), before, limit, func(d Delivery) string { return d.ID })
}

// OutcomeOf returns what came of a push or a change of a pull request, or nil if
// nothing has yet.
func (s *Store) OutcomeOf(ctx context.Context, d Delivery) (*Outcome, error) {
	if d.Poll != nil {
		return d.Poll, nil
	}
	after := outcomeKey(d.Repository, d.Pull, d.Ticket-1)
	found, err := list[Outcome](ctx, s, table.Query{Partition: after.Partition, Prefix: outcomePrefix(d.Pull), After: after.Sort, Limit: 1})
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

// Command returns a command's record, which is empty if there is none.
func (s *Store) Command(ctx context.Context, repository, id string) (Command, error) {
	command, err := get[Command](ctx, s, commandKey(repository, id))
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return command, err
}
