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
// it is written when a task starts, ends or has to wait, and ECS starts only 20 of those a second.

var poolKey = table.Key{Partition: string(KindCapacity), Sort: "pool"}

const queuePartition = "queue"

// queueDepth is how many of the runs ahead of it a run makes way for.
const queueDepth = 200

// place is a run that has a task.
type place struct {
	Run     string `json:"run"`
	Profile string `json:"profile"`
	Writes  bool   `json:"writes,omitempty"`
}

// ticket is a run that is waiting for a place.
type ticket struct {
	place
	Stack     string `json:"stack"`
	Emergency bool   `json:"emergency,omitempty"`
}

func ticketOf(run *lifecycle.Run) ticket {
	return ticket{place{run.ID, run.Revision.Target.Settings.Profile, run.Operation.Writes()}, run.Stack, run.Emergency != ""}
}

// key orders the queue: emergencies, then writers, and among equals the oldest.
func (t ticket) key() table.Key {
	priority := "2#"
	if t.Emergency {
		priority = "0#"
	} else if t.Writes {
		priority = "1#"
	}
	return table.Key{Partition: queuePartition, Sort: priority + t.Run}
}

type pool struct {
	Holders []place `json:"holders"`
	Spares  []spare `json:"spares,omitempty"`
	// Waiting counts the tickets. While there are none, a freed place wakes nobody.
	Waiting int `json:"waiting,omitempty"`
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

// promise returns the waiting runs that there is room for, in their order, and the
// places that are then taken.
func promise(limits *config.Installation, holders []place, waiting []ticket) (promised []ticket, taken []place) {
	taken = slices.Clone(holders)
	for _, t := range waiting {
		if refusal(limits, taken, t.place) == "" {
			promised, taken = append(promised, t), append(taken, t.place)
		}
	}
	return promised, taken
}

// places is one round's view of the pool. Most events start and end no task, so
// the pool is read only when it is needed.
type places struct {
	tx    *tx
	state *lifecycle.State
	// held and queued are the stack's runs that were active, or were waiting for
	// a place, when it was loaded.
	held, queued map[string]bool
	// spares are its idle tasks as they were then.
	spares []spare
	pool   *pool
	err    error
}

func hasTask(run *lifecycle.Run) bool { return run.State.Active() && run.Kind().NeedsTask }

func waitsForPlace(run *lifecycle.Run) bool {
	return run.Wait != nil && run.Wait.Gate == lifecycle.GateCapacity
}

func newPlaces(t *tx, state *lifecycle.State) *places {
	p := &places{tx: t, state: state, held: map[string]bool{}, queued: map[string]bool{}, spares: sparesOf(state.Stack)}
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
		return run != nil && !hasTask(run)
	})
	for _, run := range p.state.Runs {
		if hasTask(run) && !slices.ContainsFunc(p.pool.Holders, func(h place) bool { return h.Run == run.ID }) {
			p.pool.Holders = append(p.pool.Holders, ticketOf(run).place)
		}
	}
	return p.pool.Holders
}

func (p *places) admit(ctx context.Context, run *lifecycle.Run) string {
	limits, holders, wanted := p.tx.store.Limits, p.holders(ctx), ticketOf(run)
	if reason := refusal(limits, holders, wanted.place); reason != "" {
		return reason
	}
	ahead, err := list[ticket](ctx, p.tx.store, table.Query{Partition: queuePartition, Limit: queueDepth})
	p.err = errors.Join(p.err, err)
	ahead = slices.DeleteFunc(ahead, func(other ticket) bool {
		own := p.state.Run(other.Run)
		return other.key().Sort >= wanted.key().Sort || (own != nil && !waitsForPlace(own))
	})
	_, taken := promise(limits, holders, ahead)
	return refusal(limits, taken, wanted.place)
}

// save adds the writes that follow from what became of the stack's runs.
func (p *places) save(ctx context.Context) error {
	freed, moved, joined := false, false, 0
	for _, run := range p.state.Runs {
		holds, waits, entry := run.State.Active(), waitsForPlace(run), ticketOf(run)
		moved = moved || holds != p.held[run.ID] || waits != p.queued[run.ID]
		freed = freed || (!holds && (p.held[run.ID] || (p.queued[run.ID] && !waits)))
		if waits && !p.queued[run.ID] {
			joined++
			p.err = errors.Join(p.err, put(p.tx, entry.key(), entry, schedule{}))
		} else if !waits && p.queued[run.ID] {
			joined--
			_, _, err := load[ticket](ctx, p.tx, entry.key())
			p.err = errors.Join(p.err, err)
			p.tx.delete(entry.key())
		}
	}
	spares := sparesOf(p.state.Stack)
	if !moved && slices.Equal(spares, p.spares) {
		return p.err
	}
	p.holders(ctx)
	p.pool.setSpares(p.state.Stack.Name, spares)
	if p.pool.Waiting = max(0, p.pool.Waiting+joined); freed && p.pool.Waiting > 0 {
		p.pool.Freed++
	}
	return errors.Join(p.err, p.tx.putPool(*p.pool))
}

func (t *tx) putPool(p pool) error {
	if p.Freed > p.Filled || len(p.surplus(t.store.Limits)) > 0 {
		return put(t, poolKey, p, schedule{due: t.now})
	}
	return put(t, poolKey, p, schedule{})
}

// FillPlaces starts the waiting runs that there is room for, and dismisses the idle tasks
// that there is none for.
func (s *Store) FillPlaces(ctx context.Context) error {
	before, err := get[pool](ctx, s, poolKey)
	if err != nil {
		return err
	}
	var waiting []ticket
	if before.Freed > before.Filled {
		if waiting, err = list[ticket](ctx, s, table.Query{Partition: queuePartition}); err != nil {
			return err
		}
	}
	err = s.evict(ctx, before.surplus(s.Limits), "a run needed its place")
	promised, _ := promise(s.Limits, before.Holders, waiting)
	for _, t := range promised {
		_, startErr := s.Advance(ctx, t.Stack)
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
