package activity

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/pull"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/store"
)

// downstreamReads is what a delivery may cost to show that it has run a stack in sight by way of a hidden one.
const downstreamReads = 50

// sieve tells the deliveries that concern a stack in sight, or a repository as a whole, from those that concern only hidden stacks.
type sieve struct {
	reach
	store *store.Store

	mu      sync.Mutex
	answers map[[3]string]func() (bool, error)
}

func newSieve(s *store.Store, within reach) *sieve {
	return &sieve{reach: within, store: s, answers: map[[3]string]func() (bool, error){}}
}

// once answers a question that many deliveries may share. A record that is missing concerns nobody.
func (sv *sieve) once(question [3]string, answer func() (bool, error)) (bool, error) {
	sv.mu.Lock()
	if sv.answers[question] == nil {
		sv.answers[question] = sync.OnceValues(answer)
	}
	answer = sv.answers[question]
	sv.mu.Unlock()
	seen, err := answer()
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return seen, err
}

func (sv *sieve) sift(ctx context.Context, deliveries []store.Delivery) (kept []store.Delivery, err error) {
	if sv.sight == nil {
		return deliveries, nil
	}
	seen := make([]bool, len(deliveries))
	err = sv.store.Each(len(deliveries), func(i int) (err error) {
		seen[i], err = sv.delivery(ctx, deliveries[i])
		return err
	})
	for i, d := range deliveries {
		if seen[i] {
			kept = append(kept, d)
		}
	}
	return kept, err
}

func (sv *sieve) delivery(ctx context.Context, d store.Delivery) (seen bool, err error) {
	switch {
	case d.Command != nil:
		return sv.command(ctx, d.Repository, *d.Command)
	case d.Ignored != "":
		return true, nil
	case d.Pull != "":
		seen, err = sv.pull(ctx, d.Repository, d.Pull)
	case d.Ref != "":
		seen, err = sv.ref(ctx, d.Repository, d.Ref)
	case d.Poll == nil:
		return true, nil
	}
	if seen || err != nil {
		return seen, err
	}
	return sv.outcome(ctx, d)
}

// ref reports whether a stack in sight follows a ref now. All have their entries on the default branch.
func (sv *sieve) ref(ctx context.Context, repository, ref string) (bool, error) {
	pushed := source.OfRef(ref)
	tags := selection.Refs{Tags: map[string]string{pushed.Tag: ""}}
	if slices.ContainsFunc(sv.sources[repository], func(s config.Source) bool { return s == pushed || (pushed.Tag != "" && len(tags.Matching(s)) > 0) }) {
		return true, nil
	}
	return sv.once([3]string{"ref", repository, ref}, func() (bool, error) {
		record, err := sv.store.Repository(ctx, repository)
		return pushed.Branch != "" && pushed.Branch == record.DefaultBranch, err
	})
}

// outcome goes by what came of a delivery at the time.
func (sv *sieve) outcome(ctx context.Context, d store.Delivery) (bool, error) {
	o, err := sv.store.OutcomeOf(ctx, d)
	if o == nil {
		return false, err
	}
	if pushed, nobodys := unfollowedRef(d, *o); nobodys {
		// No stack follows such a branch. A tag may be a lower one of a hidden stack's pattern.
		return pushed.Branch != "", nil
	}
	reading, err := readingOf(ctx, sv.store, d.Repository, *o)
	if err != nil {
		return false, err
	}
	above := false
	for _, v := range reading.Verdicts {
		if !v.Decided() || (d.Ref != "" && !v.Concerns(o.Tips[d.Ref])) {
			continue
		} else if sv.sight(v.Stack) {
			return true, nil
		}
		above = above || (v.Run != "" && sv.above[v.Stack])
	}
	if !above {
		return false, nil
	}
	view, err := explainDelivery(ctx, sv.store, d, sv.reach, downstreamReads)
	return view.Runs > 0, err
}

func (sv *sieve) pull(ctx context.Context, repository, key string) (bool, error) {
	return sv.once([3]string{"pull", repository, key}, func() (bool, error) {
		p, err := sv.store.Pull(ctx, repository, key)
		return sv.sight.seesPull(p), err
	})
}

// seesPull reports whether a request touches a stack in sight, or was found to touch none at all, or cannot be read.
func (s Sight) seesPull(p pull.Pull) bool {
	if len(p.Rows) == 0 {
		return p.Head != "" || p.Error != ""
	}
	return slices.ContainsFunc(p.Rows, func(row pull.Row) bool { return s.sees(row.Stack) })
}

func (sv *sieve) command(ctx context.Context, repository string, c store.Command) (bool, error) {
	switch {
	case c.Run != "":
		return sv.once([3]string{"run", repository, c.Run}, func() (bool, error) {
			run, err := sv.store.Run(ctx, c.Run)
			return err == nil && sv.sight(run.Stack), err
		})
	case c.Stack != "":
		return sv.sight(c.Stack), nil
	default:
		return sv.pull(ctx, repository, strconv.Itoa(c.Pull))
	}
}

func (sv *sieve) storedCommand(ctx context.Context, repository, id string) (bool, error) {
	c, err := sv.store.Command(ctx, repository, id)
	if err != nil {
		return false, err
	}
	return sv.command(ctx, repository, c)
}
