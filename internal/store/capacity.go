package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

// A run that has a task holds a place in the pool, taken and given back in the
// same transaction as the change of the run, so no crash can leak one. The pool
// is a single record because the caps and the order have to be decided together;
// it is written twice for each task, and ECS starts only 20 of those a second.

var poolKey = table.Key{Partition: string(KindCapacity), Sort: "pool"}

const queuePartition = "queue"

// queueDepth is how many of the runs ahead of it a run makes way for.
const queueDepth = 200

// place is a run that has a task, or is waiting for one.
type place struct {
	Run     string `json:"run"`
	Stack   string `json:"stack,omitempty"`
	Profile string `json:"profile"`
	Writes  bool   `json:"writes,omitempty"`
}

func placeOf(run *lifecycle.Run) place {
	return place{Run: run.ID, Stack: run.Stack, Profile: run.Revision.Target.Settings.Profile, Writes: run.Operation.Writes()}
}

// key orders the queue: writers first, and then the oldest.
func (p place) key() table.Key {
	if p.Writes {
		return table.Key{Partition: queuePartition, Sort: "1#" + p.Run}
	}
	return table.Key{Partition: queuePartition, Sort: "2#" + p.Run}
}

type pool struct {
	Holders []place `json:"holders"`
	// Freed counts the changes that may let a waiting run go, and Filled those that
	// have been acted on.
	Freed  int64 `json:"freed"`
	Filled int64 `json:"filled"`
}

// refusal says why there is no room for a run beside the holders, or returns "".
func refusal(limits *config.Installation, holders []place, p place) string {
	sameProfile, readers := 0, 0
	for _, holder := range holders {
		if holder.Profile == p.Profile {
			sameProfile++
		}
		if !holder.Writes {
			readers++
		}
	}
	switch total, own := limits.Concurrency, limits.Profiles[p.Profile].Concurrency; {
	case len(holders) >= total:
		return fmt.Sprintf("the installation runs %d task(s) at a time, and all are taken or promised", total)
	case own > 0 && sameProfile >= own:
		return fmt.Sprintf("profile %s runs %d task(s) at a time, and all are taken or promised", p.Profile, own)
	case !p.Writes && readers >= max(1, total*3/4):
		return "the installation's last places are kept for runs that write"
	default:
		return ""
	}
}

// promise returns the waiting runs that there is room for, in their order.
func promise(limits *config.Installation, holders, waiting []place) []place {
	all := slices.Clone(holders)
	for _, p := range waiting {
		if refusal(limits, all, p) == "" {
			all = append(all, p)
		}
	}
	return all[len(holders):]
}

// places is one round's view of the pool. Most events start and end no task, so
// the pool is read only when it is needed.
type places struct {
	tx    *tx
	state *lifecycle.State
	// held and queued are the stack's runs that had a place, or were waiting for
	// one, when it was loaded.
	held, queued map[string]bool
	pool         *pool
	err          error
}

func waitsForPlace(run *lifecycle.Run) bool {
	return run.Wait != nil && run.Wait.Gate == lifecycle.GateCapacity
}

func newPlaces(t *tx, state *lifecycle.State) *places {
	p := &places{tx: t, state: state, held: map[string]bool{}, queued: map[string]bool{}}
	for _, run := range state.Runs {
		p.held[run.ID], p.queued[run.ID] = run.State.Active(), waitsForPlace(run)
	}
	return p
}

// holders reads the pool, and brings the stack's own entries in it up to date.
func (p *places) holders(ctx context.Context) []place {
	if p.pool == nil {
		loaded, _, err := load[pool](ctx, p.tx, poolKey)
		p.pool, p.err = &loaded, errors.Join(p.err, err)
	}
	p.pool.Holders = slices.DeleteFunc(p.pool.Holders, func(h place) bool {
		run := p.state.Run(h.Run)
		return run != nil && !run.State.Active()
	})
	for _, run := range p.state.Runs {
		if run.State.Active() && !slices.ContainsFunc(p.pool.Holders, func(h place) bool { return h.Run == run.ID }) {
			holder := placeOf(run)
			holder.Stack = ""
			p.pool.Holders = append(p.pool.Holders, holder)
		}
	}
	return p.pool.Holders
}

func (p *places) admit(ctx context.Context, run *lifecycle.Run) string {
	limits, holders, wanted := p.tx.store.Limits, p.holders(ctx), placeOf(run)
	if reason := refusal(limits, holders, wanted); reason != "" {
		return reason
	}
	ahead, err := list[place](ctx, p.tx.store, table.Query{Partition: queuePartition, Limit: queueDepth})
	p.err = errors.Join(p.err, err)
	ahead = slices.DeleteFunc(ahead, func(other place) bool {
		own := p.state.Run(other.Run)
		return other.key().Sort >= wanted.key().Sort || (own != nil && !waitsForPlace(own))
	})
	return refusal(limits, append(promise(limits, holders, ahead), holders...), wanted)
}

// save adds the writes that follow from what became of the stack's runs.
func (p *places) save(ctx context.Context) error {
	freed, moved := false, false
	for _, run := range p.state.Runs {
		holds, waits, entry := run.State.Active(), waitsForPlace(run), placeOf(run)
		moved = moved || holds != p.held[run.ID] || waits != p.queued[run.ID]
		freed = freed || (!holds && (p.held[run.ID] || (p.queued[run.ID] && !waits)))
		if waits && !p.queued[run.ID] {
			p.err = errors.Join(p.err, put(p.tx, entry.key(), entry, schedule{}))
		} else if !waits && p.queued[run.ID] {
			_, _, err := load[place](ctx, p.tx, entry.key())
			p.err = errors.Join(p.err, err)
			p.tx.delete(entry.key())
		}
	}
	if !moved {
		return p.err
	}
	if p.holders(ctx); freed {
		p.pool.Freed++
	}
	before := len(p.tx.writes)
	p.err = errors.Join(p.err, p.tx.putPool(*p.pool))
	if len(p.tx.writes) == before {
		// Or a place could be freed, and nobody woken, just as this run joins the queue.
		p.tx.check(poolKey)
	}
	return p.err
}

func (t *tx) putPool(p pool) error {
	if p.Freed > p.Filled {
		return put(t, poolKey, p, schedule{due: t.now})
	}
	return put(t, poolKey, p, schedule{})
}

// FillPlaces starts the waiting runs that there is room for.
func (s *Store) FillPlaces(ctx context.Context) error {
	before, err := get[pool](ctx, s, poolKey)
	if err != nil || before.Freed == before.Filled {
		return err
	}
	waiting, err := list[place](ctx, s, table.Query{Partition: queuePartition})
	if err != nil {
		return err
	}
	for _, p := range promise(s.Limits, before.Holders, waiting) {
		_, startErr := s.UpdateStack(ctx, p.Stack, func(state *lifecycle.State) error {
			state.Advance()
			return nil
		})
		err = errors.Join(err, startErr)
	}
	if err != nil {
		return err
	}
	return s.update(ctx, func(t *tx) error {
		current, _, err := load[pool](ctx, t, poolKey)
		current.Filled = max(current.Filled, before.Freed)
		return errors.Join(err, t.putPool(current))
	})
}
