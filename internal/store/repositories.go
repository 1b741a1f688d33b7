package store

import (
	"context"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/table"
)

// Request is an accepted webhook delivery: a hint that a repository's refs have
// moved or a pull request has changed, or else a command. It names no commit, as
// Git is asked for that.
type Request struct {
	Ref      string   `json:"ref,omitempty"`
	Pull     string   `json:"pull,omitempty"`
	Command  *Command `json:"command,omitempty"`
	Delivery string   `json:"delivery,omitempty"`
	// RepositoryID is the ID that the delivery gave its repository.
	RepositoryID string `json:"repositoryId,omitempty"`
	// Event is the host's name for what happened.
	Event    string    `json:"event,omitempty"`
	Received time.Time `json:"received"`
}

// target is the same for requests that ask for the same.
func (r Request) target() string {
	if r.Command != nil {
		return "command " + r.Command.ID
	}
	return r.Pull
}

// Repository is what stackrun knows about a repository.
type Repository struct {
	Name string `json:"name"`
	// Requested counts the requests so far, and Served those that were followed
	// by a reading of Git which every stack has heard.
	Requested int64 `json:"requested"`
	Served    int64 `json:"served"`
	// Recheck is the last request that a run's result made. It calls for a reading even
	// of refs that have not moved.
	Recheck int64 `json:"recheck,omitempty"`
	// Deliveries made the latest requests.
	Deliveries lifecycle.Deliveries `json:"deliveries,omitempty"`
	// Announced is the last push that was delivered.
	Announced Announced `json:"announced,omitzero"`
	// Observation numbers the readings.
	Observation int64 `json:"observation"`
	// Told is the last of them that came to its end. Outcome is what that one found, and
	// is set only by the change that ends it, which stores it among the deliveries.
	Told    int64    `json:"told,omitempty"`
	Outcome *Outcome `json:"-"`
	// Heard digests the last reading that every stack has heard, and Sources are
	// the refs that it covers. It is empty while stacks are being told.
	Heard   string          `json:"heard,omitempty"`
	Sources []config.Source `json:"sources,omitempty"`

	// Busy keeps other handlers from starting a reading while stacks are being
	// told of this one. It only saves work: the numbers are what keeps order.
	Busy time.Time `json:"busy,omitzero"`

	DefaultBranch string `json:"defaultBranch,omitempty"`
	Head          string `json:"head,omitempty"`
	// Problems are the faults in the settings, as last read.
	Problems config.Problems `json:"problems,omitempty"`
	Read     time.Time       `json:"read,omitzero"`

	// Error says why the last Failures readings failed.
	Error    string `json:"error,omitempty"`
	Failures int    `json:"failures,omitempty"`
	// Next is the time of the next poll or retry. Zero means that there is none.
	Next time.Time `json:"next,omitzero"`
}

// Announced is the repository's ID as a delivery gave it.
type Announced struct {
	ID string    `json:"id"`
	At time.Time `json:"at"`
}

// Behind reports whether a reading is wanted or under way.
func (r Repository) Behind() bool { return r.Requested > r.Served || !r.Busy.IsZero() }

// Due returns when the repository should be read, or zero for never.
func (r Repository) Due(now time.Time) time.Time {
	switch {
	case !r.Busy.IsZero():
		return r.Busy
	case r.Behind() && r.Failures == 0:
		return now
	default:
		return r.Next
	}
}

// Request asks for a reading at once, even if the last one failed.
func (r *Repository) Request() {
	r.Requested++
	r.Failures = 0
}

// AddRequest stores a delivery with a single call to the table.
func (s *Store) AddRequest(ctx context.Context, repository string, request Request) (id string, err error) {
	err = s.update(ctx, func(t *tx) error {
		id, request.Received = newID(t.now), t.now
		return put(t, requestKey(repository, id), request, schedule{due: t.now})
	})
	return id, err
}

// HasRequests reports whether deliveries are waiting to be folded into a repository.
func (s *Store) HasRequests(ctx context.Context, repository string) (bool, error) {
	records, err := s.Table.List(ctx, table.Query{Partition: partition(KindRequest, repository), Limit: 1})
	return len(records) > 0, err
}

// FoldRequests turns a repository's waiting deliveries into one wanted reading of
// each thing, so that a burst of pushes reads Git once.
func (s *Store) FoldRequests(ctx context.Context, name string) error {
	for full := true; full; {
		err := s.update(ctx, func(t *tx) error {
			// Each is deleted, goes into the history, and may touch a record of its own.
			const batch = table.MaxWrites / 3
			records, err := s.Table.List(ctx, table.Query{Partition: partition(KindRequest, name), Limit: batch})
			full = len(records) == batch
			if err != nil {
				return err
			}
			return t.foldAll(ctx, name, records)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *tx) foldAll(ctx context.Context, repository string, records []table.Record) (err error) {
	requests, deliveries := make([]Request, len(records)), map[string][]string{}
	for i, record := range records {
		t.loaded[record.Key] = record
		t.delete(record.Key)
		if requests[i], err = decode[Request](record); err != nil {
			return err
		}
		deliveries[requests[i].target()] = append(deliveries[requests[i].target()], requests[i].Delivery)
	}
	tickets := map[string]int64{}
	for i, request := range requests {
		target := request.target()
		if _, folded := tickets[target]; !folded {
			if tickets[target], err = t.fold(ctx, repository, request, deliveries[target]); err != nil {
				return err
			}
		}
		if err := t.putDelivery(Delivery{ID: records[i].Sort, Repository: repository, Request: request, Ticket: tickets[target]}); err != nil {
			return err
		}
	}
	return nil
}

// fold passes a request on, and returns its [Delivery.Ticket].
func (t *tx) fold(ctx context.Context, repository string, request Request, deliveries []string) (ticket int64, err error) {
	switch {
	case request.Command != nil:
		request.Command.Delivery = request.Delivery
		err = t.addCommand(ctx, repository, *request.Command)
	case request.Pull != "":
		err = t.updatePull(ctx, repository, request.Pull, false, func(p *pull.Pull) error {
			p.Request()
			ticket, p.Deliveries = p.Requested, p.Deliveries.Add(deliveries, p.Requested, p.Served)
			return nil
		})
	default:
		err = t.updateRepository(ctx, repository, func(r *Repository) ([]lifecycle.CommitStatus, error) {
			r.Request()
			if request.RepositoryID != "" {
				r.Announced = Announced{request.RepositoryID, request.Received}
			}
			ticket, r.Deliveries = r.Requested, r.Deliveries.Add(deliveries, r.Requested, r.Served)
			return nil, nil
		})
	}
	return ticket, err
}

// Repository returns a repository's record.
func (s *Store) Repository(ctx context.Context, name string) (Repository, error) {
	return get[Repository](ctx, s, repositoryKey(name))
}

// UpdateRepository changes or creates a repository's record, together with the
// commit statuses that decide returns.
func (s *Store) UpdateRepository(ctx context.Context, name string, decide func(*Repository) ([]lifecycle.CommitStatus, error)) error {
	return s.update(ctx, func(t *tx) error { return t.updateRepository(ctx, name, decide) })
}

func (t *tx) updateRepository(ctx context.Context, name string, decide func(*Repository) ([]lifecycle.CommitStatus, error)) error {
	repository, _, err := load[Repository](ctx, t, repositoryKey(name))
	if err != nil {
		return err
	}
	repository.Name = name
	served := repository.Served
	notices, err := decide(&repository)
	if err != nil {
		return err
	}
	for _, notice := range notices {
		if err := t.notify(ctx, name, notice); err != nil {
			return err
		}
	}
	if o := repository.Outcome; o != nil {
		if err := t.putOutcome(name, "", served, repository.Served, *o); err != nil {
			return err
		}
	}
	return put(t, repositoryKey(name), repository, schedule{due: repository.Due(t.now)})
}
