// Package store maps stackrun's records onto the table. It owns the keys, the
// format version and the one loop in which records change: load, decide, commit,
// and start again if anything that was loaded has changed meanwhile.
//
// A decision may therefore run several times, and may run again after its own
// commit went through unacknowledged. It must have no effects of its own.
package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/table"
)

// Format is the version of the records that this release writes.
const Format = 1

// ErrNotFound means that there is no such record.
var ErrNotFound = table.ErrNotFound

// Store reads and changes records.
type Store struct {
	Table table.Table
	// Now is the clock of every decision.
	Now func() time.Time
	// Limits holds the caps on tasks, the profiles' rules and the notifications. If it
	// is nil there are none.
	Limits *config.Installation
	// Bus is true where runs are announced to EventBridge.
	Bus bool
	// Serial makes every call to the table from the caller's own goroutine and never
	// pauses, so that a simulation can choose the order of all of them.
	Serial bool

	// catalog is the whole catalog as it was last read.
	catalog atomic.Pointer[[]decodedEntry]
}

// Each calls f for 0 to n-1, several at a time, and returns the first error. An
// error does not keep the other calls from being made.
func (s *Store) Each(n int, f func(i int) error) (err error) {
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		if s.Serial {
			err = cmp.Or(err, f(i))
		} else {
			group.Go(func() error { return f(i) })
		}
	}
	return cmp.Or(err, group.Wait())
}

// New returns a store on the system's clock.
func New(t table.Table) *Store {
	return &Store{Table: t, Now: func() time.Time { return time.Now().UTC() }}
}

// Over returns a store with the same settings on another table.
func (s *Store) Over(t table.Table) *Store {
	return &Store{Table: t, Now: s.Now, Limits: s.Limits, Bus: s.Bus, Serial: s.Serial}
}

// envelope is the stored form of every record.
type envelope[T any] struct {
	Format int `json:"format"`
	Value  T   `json:"value"`
}

func decode[T any](record table.Record) (T, error) {
	var e envelope[T]
	err := json.Unmarshal(record.Data, &e)
	if e.Format > Format {
		return e.Value, fmt.Errorf("record %s has format %d, written by a newer stackrun; upgrade this one", record.Key, e.Format)
	}
	if err != nil {
		return e.Value, fmt.Errorf("record %s is damaged: %w", record.Key, err)
	}
	return e.Value, nil
}

func get[T any](ctx context.Context, s *Store, key table.Key) (T, error) {
	record, err := s.Table.Get(ctx, key)
	if err != nil {
		var zero T
		return zero, err
	}
	return decode[T](record)
}

func list[T any](ctx context.Context, s *Store, query table.Query) ([]T, error) {
	records, err := s.Table.List(ctx, query)
	if err != nil {
		return nil, err
	}
	values := make([]T, len(records))
	for i, record := range records {
		if values[i], err = decode[T](record); err != nil {
			return nil, err
		}
	}
	return values, nil
}

// tx is one round of load, decide, commit.
type tx struct {
	store  *Store
	now    time.Time
	loaded map[table.Key]table.Record
	writes []table.Write
	// committed is what to log once the writes have been made.
	committed []func()
	// These are set in a round that has loaded a stack. listed is what the catalog has of it.
	places     *places
	neighbours *neighbours
	listed     listing
	// ids grows with each ID that the commit makes.
	ids time.Duration
}

// load reads a record and remembers its version. One that does not exist gives
// the zero value and false.
func load[T any](ctx context.Context, t *tx, key table.Key) (value T, found bool, err error) {
	record, err := t.store.Table.Get(ctx, key)
	if errors.Is(err, table.ErrNotFound) {
		return value, false, nil
	} else if err != nil {
		return value, false, err
	}
	t.loaded[key] = record
	value, err = decode[T](record)
	return value, err == nil, err
}

// schedule is when a record needs attention, and when it may be dropped.
type schedule struct{ due, expires time.Time }

// put adds a write, unless the record is as it was loaded. A record that was not
// loaded must not exist. One that is due already wakes its handler.
func put[T any](t *tx, key table.Key, value T, when schedule) error {
	data, err := json.Marshal(envelope[T]{Format, value})
	if err != nil {
		return fmt.Errorf("encoding %s: %w", key, err)
	}
	old := t.loaded[key]
	dueNow := !when.due.IsZero() && !when.due.After(t.now)
	sameDue := old.Due.Equal(when.due.Truncate(time.Millisecond)) || (dueNow && !old.Due.IsZero())
	if bytes.Equal(data, old.Data) && sameDue {
		return nil
	}
	w := table.Write{Record: table.Record{Key: key, Version: old.Version, Data: data, Due: when.due, Expires: when.expires}}
	if dueNow {
		w.Wake = Handler(key)
	}
	t.writes = append(t.writes, w)
	return nil
}

func (t *tx) delete(key table.Key) {
	t.writes = append(t.writes, table.Write{Record: table.Record{Key: key, Version: t.loaded[key].Version}, Delete: true})
}

// check makes the commit depend on a record that it does not change.
func (t *tx) check(key table.Key) {
	t.writes = append(t.writes, table.Write{Record: table.Record{Key: key, Version: t.loaded[key].Version}, Check: true})
}

// update runs decide and commits its writes, until no other commit gets in between.
func (s *Store) update(ctx context.Context, decide func(*tx) error) error {
	const rounds = 30
	for round := 1; ; round++ {
		t := &tx{store: s, now: s.Now(), loaded: map[table.Key]table.Record{}}
		err := decide(t)
		if err == nil {
			err = s.Table.Commit(ctx, t.writes...)
		}
		if err == nil {
			for _, log := range t.committed {
				log()
			}
		}
		if !errors.Is(err, table.ErrConflict) || round == rounds {
			return err
		}
		// Most conflicts are over by the time they are reported.
		if round > 2 && !s.Serial {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(rand.N(time.Millisecond << min(round, 9))):
			}
		}
	}
}

// Postpone moves the due time of a record whose handler failed, without reading
// its content, so that not even a damaged record holds up the others.
func (s *Store) Postpone(ctx context.Context, key table.Key, pause time.Duration) error {
	return s.update(ctx, func(t *tx) error {
		record, err := s.Table.Get(ctx, key)
		if errors.Is(err, table.ErrNotFound) {
			return nil
		}
		if err == nil && !record.Due.IsZero() && !record.Due.After(t.now) {
			record.Due = t.now.Add(pause)
			t.writes = append(t.writes, table.Write{Record: record})
		}
		return err
	})
}
