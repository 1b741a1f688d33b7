package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

const (
	// partSize is how much of a packed reading one record holds. Base64 adds a third.
	partSize = 250_000
	// headsAtOnce is how many heads are listed in one commit, which has other writes too.
	headsAtOnce = table.MaxWrites / 2
	// maxReadings bounds the readings that are read about one commit.
	maxReadings = 20
)

// Reading is what one reading of a repository or a pull request has found, and what each stack
// has made of it. It holds only what the next one overwrites: how its runs fare is in their records.
//
// The verdicts of a thousand stacks repeat each other, so it is stored compressed.
type Reading struct {
	ID string `json:"id"`
	// Pull names the request that was read, if one was.
	Pull string    `json:"pull,omitempty"`
	At   time.Time `json:"at"`
	// It has served the deliveries whose tickets are above After, up to Served.
	After  int64 `json:"after"`
	Served int64 `json:"served"`
	// Heads are the commits that it has brought, the default branch's first.
	Heads    []Head          `json:"heads,omitempty"`
	Verdicts []Verdict       `json:"verdicts,omitempty"`
	Problems config.Problems `json:"problems,omitempty"`
}

// Head is a commit that a reading has brought.
type Head struct {
	Commit string `json:"commit"`
	lifecycle.CommitInfo
}

// Verdict is why a stack ran or did not. One that had nothing to decide has no reason, and the
// commit that it stays at.
type Verdict struct {
	Stack string `json:"stack"`
	lifecycle.Decision
	Follows  string             `json:"follows,omitempty"`
	Obstacle lifecycle.Obstacle `json:"obstacle,omitempty"`
}

// VerdictOf returns a stack's verdict, which is its last decision if decided is true.
func VerdictOf(stack lifecycle.Stack, decided bool) Verdict {
	v := Verdict{Stack: stack.Name, Decision: stack.Decision, Follows: stack.Settings.Source.String(), Obstacle: stack.Obstacle()}
	if !decided {
		v.Decision = lifecycle.Decision{Commit: stack.Decision.Commit}
	}
	v.Reason = lifecycle.Clip(v.Reason, 400)
	return v
}

// Decided reports whether the reading has brought the stack anything new.
func (v Verdict) Decided() bool { return v.Reason != "" }

// Concerns reports whether the verdict is what a stack has made of a commit.
func (v Verdict) Concerns(commit string) bool {
	return v.Decided() && (v.Commit == commit || v.Via == commit)
}

// ReadingID returns the ID of a repository's reading. They sort by number, and before those of pull requests.
func ReadingID(number int64) string { return fmt.Sprintf("%019d", number) }

func readingKey(repository, id, part string) table.Key {
	return table.Key{Partition: "readings#" + repository, Sort: id + ":" + part}
}

// sighting leads from a commit to a reading that has brought it.
type sighting struct {
	Commit  string `json:"commit"`
	Reading string `json:"reading"`
}

func sightingKey(repository string, s sighting) table.Key {
	return table.Key{Partition: "commits#" + repository, Sort: s.Commit + ":" + s.Reading}
}

// putReading stores a reading, and lists it under its first heads.
func (t *tx) putReading(repository string, r Reading) error {
	r.At = t.now
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	err := errors.Join(json.NewEncoder(packer).Encode(r), packer.Close())
	for i, part := range slices.Collect(slices.Chunk(packed.Bytes(), partSize)) {
		err = errors.Join(err, put(t, readingKey(repository, r.ID, fmt.Sprintf("%02d", i)), part, schedule{expires: t.now.Add(statusRetention)}))
	}
	return errors.Join(err, t.putSightings(repository, r.ID, r.Heads[:min(len(r.Heads), headsAtOnce)]))
}

func (t *tx) putSightings(repository, reading string, heads []Head) (err error) {
	for _, head := range heads {
		s := sighting{head.Commit, reading}
		err = errors.Join(err, put(t, sightingKey(repository, s), s, schedule{expires: t.now.Add(statusRetention)}))
	}
	return err
}

// ListFurtherHeads lists a reading under those of its heads that do not fit in the commit which ends it.
func (s *Store) ListFurtherHeads(ctx context.Context, repository string, r Reading) error {
	for heads := range slices.Chunk(r.Heads[min(len(r.Heads), headsAtOnce):], headsAtOnce) {
		if err := s.update(ctx, func(t *tx) error { return t.putSightings(repository, r.ID, heads) }); err != nil {
			return err
		}
	}
	return nil
}

// Reading returns a reading, or [ErrNotFound] if it has expired or never came to its end.
func (s *Store) Reading(ctx context.Context, repository, id string) (r Reading, err error) {
	key := readingKey(repository, id, "")
	parts, err := list[[]byte](ctx, s, table.Query{Partition: key.Partition, Prefix: key.Sort})
	if err != nil {
		return r, err
	} else if len(parts) == 0 {
		return r, ErrNotFound
	}
	unpacker, err := gzip.NewReader(bytes.NewReader(slices.Concat(parts...)))
	if err == nil {
		err = json.NewDecoder(unpacker).Decode(&r)
	}
	if err != nil {
		return r, fmt.Errorf("record %s is damaged: %w", key, err)
	}
	return r, nil
}

func (s *Store) sightings(ctx context.Context, repository, prefix, after string, limit int) ([]sighting, error) {
	return list[sighting](ctx, s, table.Query{Partition: sightingKey(repository, sighting{}).Partition, Prefix: prefix, After: after, Limit: limit})
}

// ReadingsOf returns the first readings that have brought a commit, those of pull requests last.
func (s *Store) ReadingsOf(ctx context.Context, repository, commit string) ([]Reading, error) {
	found, err := s.sightings(ctx, repository, commit+":", "", maxReadings)
	if err != nil {
		return nil, err
	}
	readings := make([]Reading, len(found))
	err = s.Each(len(found), func(i int) (err error) {
		if readings[i], err = s.Reading(ctx, repository, found[i].Reading); errors.Is(err, ErrNotFound) {
			return nil
		}
		return err
	})
	return slices.DeleteFunc(readings, func(r Reading) bool { return r.ID == "" }), err
}

// CommitsFrom returns up to limit commits that begin with a prefix, of those that readings have brought.
func (s *Store) CommitsFrom(ctx context.Context, repository, prefix string, limit int) (commits []string, err error) {
	for after := ""; len(commits) < limit; {
		found, err := s.sightings(ctx, repository, prefix, after, 1)
		if len(found) == 0 {
			return commits, err
		}
		// This sorts after all the readings of that commit.
		commits, after = append(commits, found[0].Commit), found[0].Commit+";"
	}
	return commits, nil
}

// DeliveriesOf returns the deliveries that a reading has served, or the poll that it was, newest first.
func (s *Store) DeliveriesOf(ctx context.Context, repository string, r Reading) (served []Delivery, err error) {
	const pages, size = 10, 100
	// The clocks of two functions may differ a little.
	before := IDsFrom(r.At.Add(time.Second))
	for range pages {
		page, err := s.Deliveries(ctx, []string{repository}, before, size)
		if err != nil {
			return nil, err
		}
		for _, d := range page {
			switch before = d.ID; {
			case d.Poll != nil && d.Poll.Reading == r.ID:
				return []Delivery{d}, nil
			case d.Ticket == 0 || d.Pull != r.Pull || d.Ticket > r.Served:
			case d.Ticket <= r.After:
				return served, nil
			default:
				served = append(served, d)
			}
		}
		if len(page) < size {
			break
		}
	}
	return served, nil
}

// RunsFrom returns the IDs of a stack's first runs from a time on, oldest first.
func (s *Store) RunsFrom(ctx context.Context, stack string, from time.Time, limit int) ([]string, error) {
	all := historyKey(stack, "")
	return list[string](ctx, s, table.Query{Partition: all.Partition, Prefix: all.Sort, After: all.Sort + IDsFrom(from), Limit: limit})
}
