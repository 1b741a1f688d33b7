// Package pushes reads a repository after a push or a poll, and tells each stack what Git
// now asks of it. Whether the stack then runs is for package lifecycle to decide.
//
// It owns the repository's record and the order of readings. It reads Git through package
// source, and changes a stack only by telling it an observation.
package pushes

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"log/slog"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/telemetry"
)

const (
	// MaxProblems bounds the problems that a record keeps.
	MaxProblems = 20
	// With more sources than this, every reading tells every stack.
	maxSources = 200
)

// Reader reads repositories.
type Reader struct {
	Store        *store.Store
	Installation config.Provider
	Hosts        forge.Directory
	Git          source.Git
	Sources      source.Artifacts
	// LastingDisk is true where a file:// backend outlives the task that wrote it.
	LastingDisk bool
}

// reading is one look at a repository.
//
// Its number orders it among the others. The number is taken after Git has been
// read, and only if no other reading took one since before Git was read, so a
// higher number always means refs that are at least as new.
type reading struct {
	Planner
	// before is the record as it was before Git was read.
	before store.Repository
	// number is 0 until it has been taken.
	number int64
	// verdicts hold what each stack has decided, if anything, since the last reading that came to its end.
	verdicts []store.Verdict
}

// Serve reads a repository if it is due, and starts again whenever another reading overtakes it.
func (d *Reader) Serve(ctx context.Context, name string) error {
	for {
		before, err := d.Store.Repository(ctx, name)
		now := d.Store.Now()
		if due := before.Due(now); err != nil || due.IsZero() || due.After(now) {
			return err
		}
		ctx := telemetry.With(ctx, telemetry.IDs{Delivery: before.Deliveries.After(before.Served)})
		installation := d.Installation.Current()
		repository, installed := installation.Repository(name)
		r := &reading{before: before, Planner: Planner{Store: d.Store, Installation: installation, Repository: repository, LastingDisk: d.LastingDisk}}
		if !installed || repository.Name != name {
			return r.update(ctx, func(record *store.Repository) {
				record.Served, record.Next, record.Busy = record.Requested, time.Time{}, time.Time{}
			})
		}
		err = r.read(ctx, d.Hosts, d.Git, d.Sources)
		if err != nil && !errors.Is(err, store.ErrOvertaken) {
			err = r.fail(ctx, err)
		}
		if !errors.Is(err, store.ErrOvertaken) {
			return err
		}
	}
}

// Enrol starts the polling of each repository that is not being polled, so that
// one works before, or without, its first webhook.
func (d *Reader) Enrol(ctx context.Context) error {
	return d.updateAll(ctx, func(r *store.Repository) {
		if r.Next.IsZero() && !r.Behind() {
			r.Request()
		}
	})
}

// RequestAll makes every repository due, even one whose reading was cut off.
func (d *Reader) RequestAll(ctx context.Context) error {
	return d.updateAll(ctx, func(r *store.Repository) {
		r.Busy = time.Time{}
		r.Request()
	})
}

func (d *Reader) updateAll(ctx context.Context, change func(*store.Repository)) error {
	for _, repository := range d.Installation.Current().Repositories {
		err := d.Store.UpdateRepository(ctx, repository.Name, func(r *store.Repository) ([]lifecycle.CommitStatus, error) {
			change(r)
			return nil, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// update changes the repository's record, unless another reading has come after this one.
func (r *reading) update(ctx context.Context, change func(*store.Repository), statuses ...lifecycle.CommitStatus) error {
	return r.Store.UpdateRepository(ctx, r.before.Name, func(record *store.Repository) ([]lifecycle.CommitStatus, error) {
		if record.Observation != max(r.number, r.before.Observation) {
			return nil, store.ErrOvertaken
		}
		change(record)
		return statuses, nil
	})
}

func (r *reading) read(ctx context.Context, hosts forge.Directory, git source.Git, sources source.Artifacts) error {
	ctx, cancel := context.WithTimeout(gitrepo.ForOneReading(ctx), source.ReadingTimeout)
	defer cancel()
	host, err := hosts.Host(r.Repository.Name)
	if err != nil {
		return err
	}
	remote, err := host.Remote(ctx, r.Repository.Name)
	if err != nil {
		return err
	}
	if err := r.open(ctx, git, sources, host, remote); err != nil {
		return err
	}
	heard := r.before.Heard == r.digest(r.before.Sources)
	unchanged := heard && r.before.Recheck <= r.before.Served
	err = r.update(ctx, func(record *store.Repository) {
		// Even a reading that found nothing new takes a number, to turn away a
		// slower one that saw a commit which has been reverted since.
		record.Observation++
		heard = heard && record.Heard == r.before.Heard
		if unchanged && heard {
			outcome := r.outcome(record.Sources, record.Problems)
			outcome.Unchanged = true
			r.complete(record, outcome)
		} else {
			unchanged, record.Heard, record.Busy = false, "", r.Store.Now().Add(source.ReadingTimeout)
		}
	})
	// Most polls find nothing, and are not worth a line.
	if head, _ := r.Snapshot.Default(); err == nil && (r.before.Behind() || !unchanged) {
		slog.InfoContext(ctx, "repository read", "head", head.Commit, "changed", !unchanged)
	}
	if err != nil || unchanged {
		return err
	}
	r.number = r.before.Observation + 1
	return r.tellStacks(ctx, heard)
}

// digest covers all that a reading depends on.
func (r *reading) digest(sources []config.Source) string {
	h := sha256.New()
	encoder := json.NewEncoder(h)
	_ = encoder.Encode(r.Installation.Profiles)
	if people := r.Installation.People; len(people) > 0 {
		_ = encoder.Encode(people)
	}
	r.Snapshot.Encode(encoder, sources)
	return hex.EncodeToString(h.Sum(nil))
}

// complete marks the requests as served that were there before Git was read.
func (r *reading) complete(record *store.Repository, outcome store.Outcome) {
	now := r.Store.Now()
	if record.Told < record.Observation {
		record.Told, record.Outcome = record.Observation, &outcome
	}
	record.Served, record.Read, record.Next = r.before.Requested, now, now.Add(r.Repository.Poll)
	record.Busy, record.Error, record.Failures = time.Time{}, "", 0
}

func (r *reading) fail(ctx context.Context, cause error) error {
	slog.WarnContext(ctx, "reading a repository", "error", cause)
	return r.update(ctx, func(record *store.Repository) {
		record.Failures++
		record.Error = lifecycle.Clip(cause.Error(), 1000)
		record.Busy, record.Next = time.Time{}, r.Store.Now().Add(forge.Pause(cause, record.Failures))
	})
}
