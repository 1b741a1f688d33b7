package store

import (
	"context"
	"errors"
	"slices"

	"github.com/stackrun/stackrun/internal/capacity"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/table"
)

var poolKey = table.Key{Partition: string(KindCapacity), Sort: "pool"}

const queuePartition = "queue"

// queueDepth is how many of the runs ahead of it a run makes way for.
const queueDepth = 200

func ticketKey(t capacity.Ticket) table.Key {
	return table.Key{Partition: queuePartition, Sort: t.Rank()}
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
	spares []capacity.Spare
	pool   *capacity.Pool
	err    error
}

func newPlaces(t *tx, state *lifecycle.State) *places {
	p := &places{tx: t, state: state, held: map[string]bool{}, queued: map[string]bool{}, spares: capacity.SparesOf(state.Stack)}
	for _, run := range state.Runs {
		p.held[run.ID], p.queued[run.ID] = run.State.Active(), capacity.Waits(run)
	}
	return p
}

// track reads the pool, and brings the stack's own places in it up to date.
func (p *places) track(ctx context.Context) {
	if p.pool == nil {
		loaded, _, err := load[capacity.Pool](ctx, p.tx, poolKey)
		p.pool, p.err = &loaded, errors.Join(p.err, err)
	}
	p.pool.Track(p.state)
}

func (p *places) admit(ctx context.Context, run *lifecycle.Run) string {
	p.track(ctx)
	limits, wanted := p.tx.store.Limits, capacity.TicketOf(run)
	// A pool that is full already saves reading the queue.
	if reason := p.pool.Refusal(limits, wanted, nil); reason != "" {
		return reason
	}
	queue, err := list[capacity.Ticket](ctx, p.tx.store, table.Query{Partition: queuePartition, Limit: queueDepth})
	p.err = errors.Join(p.err, err)
	// The stack's own runs may have stopped waiting in this very round.
	queue = slices.DeleteFunc(queue, func(other capacity.Ticket) bool {
		own := p.state.Run(other.Run)
		return own != nil && !capacity.Waits(own)
	})
	return p.pool.Refusal(limits, wanted, queue)
}

// save adds the writes that follow from what became of the stack's runs.
func (p *places) save(ctx context.Context) error {
	freed, moved, joined := false, false, 0
	for _, run := range p.state.Runs {
		holds, waits, entry := run.State.Active(), capacity.Waits(run), capacity.TicketOf(run)
		moved = moved || holds != p.held[run.ID] || waits != p.queued[run.ID]
		freed = freed || (!holds && (p.held[run.ID] || (p.queued[run.ID] && !waits)))
		if waits && !p.queued[run.ID] {
			joined++
			p.err = errors.Join(p.err, put(p.tx, ticketKey(entry), entry, schedule{}))
		} else if !waits && p.queued[run.ID] {
			joined--
			_, _, err := load[capacity.Ticket](ctx, p.tx, ticketKey(entry))
			p.err = errors.Join(p.err, err)
			p.tx.delete(ticketKey(entry))
		}
	}
	spares := capacity.SparesOf(p.state.Stack)
	if !moved && slices.Equal(spares, p.spares) {
		return p.err
	}
	p.track(ctx)
	p.pool.SetSpares(p.state.Stack.Name, spares)
	p.pool.Waiting = max(0, p.pool.Waiting+joined)
	if freed && p.pool.Waiting > 0 {
		p.pool.Freed++
	}
	return errors.Join(p.err, p.tx.putPool(*p.pool))
}

func (t *tx) putPool(p capacity.Pool) error {
	if p.Due(t.store.Limits) {
		return put(t, poolKey, p, schedule{due: t.now})
	}
	return put(t, poolKey, p, schedule{})
}

// FillPlaces starts the waiting runs that there is room for, and dismisses the idle tasks
// that there is none for.
func (s *Store) FillPlaces(ctx context.Context) error {
	before, err := get[capacity.Pool](ctx, s, poolKey)
	if err != nil {
		return err
	}
	var waiting []capacity.Ticket
	if before.Freed > before.Filled {
		if waiting, err = list[capacity.Ticket](ctx, s, table.Query{Partition: queuePartition}); err != nil {
			return err
		}
	}
	err = s.evict(ctx, before.Surplus(s.Limits), "a run needed its place")
	for _, t := range before.Promised(s.Limits, waiting) {
		_, startErr := s.Advance(ctx, t.Stack)
		err = errors.Join(err, startErr)
	}
	if err != nil {
		return err
	}
	return s.update(ctx, func(t *tx) error {
		current, _, err := load[capacity.Pool](ctx, t, poolKey)
		current.Filled = max(current.Filled, before.Freed)
		return errors.Join(err, t.putPool(current))
	})
}

func (s *Store) evict(ctx context.Context, spares []capacity.Spare, why string) (err error) {
	for _, idle := range spares {
		_, evictErr := s.UpdateStack(ctx, idle.Stack, func(state *lifecycle.State) error {
			state.Evict(idle.Task, why)
			return nil
		})
		err = errors.Join(err, evictErr)
	}
	return err
}

// EvictAll dismisses every idle task.
func (s *Store) EvictAll(ctx context.Context, why string) error {
	current, err := get[capacity.Pool](ctx, s, poolKey)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	return s.evict(ctx, current.Spares, why)
}
