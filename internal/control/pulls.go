package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"strconv"
	"time"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/store"
	"github.com/stackrun/stackrun/internal/telemetry"
)

// pullReading is one look at a pull request. It is ordered among the others as a
// repository's [reading] is, whose view of Git it shares.
type pullReading struct {
	*reading
	host  forge.Host
	known pull.Pull
	pull  forge.Pull
}

func (d *Dispatcher) servePull(ctx context.Context, repository, key string) error {
	for {
		known, err := d.Store.Pull(ctx, repository, key)
		now := d.Store.Now()
		if due := known.Due(now); err != nil || due.IsZero() || due.After(now) {
			return err
		}
		ctx := telemetry.With(ctx, telemetry.IDs{Delivery: known.Deliveries.After(known.Served)})
		r := &pullReading{reading: d.newReading(store.Repository{}), known: known}
		var installed bool
		if r.repository, installed = r.installation.Repository(repository); !installed {
			return r.update(ctx, func(p *pull.Pull) { p.Served, p.Next, p.Busy = p.Requested, time.Time{}, time.Time{} })
		}
		if err = r.read(ctx); err != nil && !errors.Is(err, store.ErrOvertaken) {
			slog.WarnContext(ctx, "reading a pull request", "pull", key, "error", err)
			cause := err
			err = r.update(ctx, func(p *pull.Pull) {
				p.Failures, p.Error, p.Busy = p.Failures+1, lifecycle.Clip(cause.Error(), 1000), time.Time{}
				p.Next = d.Store.Now().Add(forge.Pause(cause, p.Failures))
			})
		}
		if !errors.Is(err, store.ErrOvertaken) {
			return err
		}
	}
}

// update changes the request's record, unless another reading has come after this one.
func (r *pullReading) update(ctx context.Context, change func(*pull.Pull)) error {
	return r.Store.UpdatePull(ctx, r.known.Repository, r.known.Key, func(p *pull.Pull) error {
		if p.Observation != max(r.number, r.known.Observation) {
			return store.ErrOvertaken
		}
		change(p)
		return nil
	})
}

// queueBranch is how GitHub names the branch of a merge queue's entry.
var queueBranch = regexp.MustCompile(`^gh-readonly-queue/(.+)/pr-\d+-[0-9a-f]+$`)

// look asks the host and Git how the request stands. An entry of a merge queue is
// nothing but its branch, which only GitHub can push.
func (r *pullReading) look(ctx context.Context) (err error) {
	name := r.repository.Name
	if r.host, err = r.Hosts.Host(name); err != nil {
		return err
	}
	if number := r.known.Number(); number > 0 {
		r.pull, err = r.host.Pull(ctx, name, number)
		// A host says the same of a request that its token may no longer see, so an open one
		// is given up for deleted, with its review stacks, only after about a day.
		if deleted := errors.Is(err, forge.ErrNotFound) && (!r.known.Open || r.known.Failures >= maxFailures); err != nil && !deleted {
			return err
		}
	}
	if r.remote, err = r.host.Remote(ctx, name); err != nil {
		return err
	}
	r.refs, err = r.Git.Refs(ctx, r.remote)
	if match, head := queueBranch.FindStringSubmatch(r.known.Key), r.refs.Branches[r.known.Key]; match != nil && head != "" {
		r.pull = forge.Pull{Open: true, Head: head, Ref: "refs/heads/" + r.known.Key, Branch: match[1]}
	}
	return err
}

func (r *pullReading) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(gitrepo.ForOneReading(ctx), ReadingTimeout)
	defer cancel()
	if err := r.look(ctx); err != nil {
		return err
	}
	// The target's tip is left out: previewing every request again on each merge would
	// cost more than it tells.
	digest := fmt.Sprint(r.pull, r.known.Allowed, r.known.Asked)
	if changed := digest != r.known.Heard; changed || r.known.Requested > r.known.Served {
		slog.InfoContext(ctx, "pull request read", "pull", r.known.Key, "changed", changed)
	}
	if digest == r.known.Heard {
		return r.update(ctx, func(p *pull.Pull) { p.Observation++; r.complete(p, digest) })
	}
	next, revisions, err := r.propose(ctx)
	if err != nil {
		return err
	}
	var taken pull.Pull
	err = r.update(ctx, func(p *pull.Pull) {
		p.Observation, p.Heard, p.Busy = p.Observation+1, "", r.Store.Now().Add(ReadingTimeout)
		p.Take(next)
		taken = *p
	})
	if err != nil {
		return err
	}
	r.number, taken.Allowed = taken.Observation, r.known.Allowed
	if err := r.Store.Each(len(taken.Rows), func(i int) error { return r.tell(ctx, taken, taken.Rows[i], revisions) }); err != nil {
		return err
	}
	return r.update(ctx, func(p *pull.Pull) { p.Settle(); r.complete(p, digest) })
}

func (r *pullReading) complete(p *pull.Pull, digest string) {
	p.Served, p.Heard, p.Busy, p.Next, p.Error, p.Failures = r.known.Requested, digest, time.Time{}, time.Time{}, "", 0
	if p.HasReviews() {
		p.Next = r.Store.Now().Add(r.repository.Poll)
	}
}

// tell gives a row's record what it should run, or the reason why it should run nothing.
func (r *pullReading) tell(ctx context.Context, p pull.Pull, row pull.Row, revisions map[string]*lifecycle.Revision) error {
	o := lifecycle.Observation{Number: r.number, Pull: p.Key}
	switch {
	case !row.Dropped && !p.Barred():
		o.Revision = revisions[p.Record(row)]
	case row.Review && p.Open:
		o.Hold = &lifecycle.Hold{Kind: lifecycle.Removed, Reason: "request " + strconv.Itoa(p.Number()) + " no longer changes it"}
	case row.Review:
		o.Hold = &lifecycle.Hold{Kind: lifecycle.Removed, Reason: "request " + strconv.Itoa(p.Number()) + " was closed"}
	case p.Open:
		o.Hold = &lifecycle.Hold{Kind: lifecycle.NoRef, Reason: "a newer commit"}
	default:
		o.Hold = &lifecycle.Hold{Kind: lifecycle.NoRef, Reason: "the closing of its request"}
	}
	err := r.Store.ObserveForPull(ctx, p.Repository, p.Record(row), o)
	if _, taken := errors.AsType[*store.NameTaken](err); taken {
		// The proposal leaves such a stack out, so this is one that it had before.
		return nil
	}
	return err
}
