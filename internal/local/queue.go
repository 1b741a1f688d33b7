package local

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/table"
	"github.com/stackrun/stackrun/internal/wake"
)

// queue stands in for DynamoDB's stream and EventBridge's tick. Like the stream
// it serves one record's wake-ups in turn, and different records side by side.
// It can lose them all in a crash, because whatever they stood for is still due.
type queue struct {
	mu sync.Mutex
	// serve is nil before the queue runs and after it has stopped.
	serve func(table.Key)
	// again has an entry for each record being served: true if it was woken since.
	again   map[table.Key]bool
	working sync.WaitGroup
}

// wake asks for a record to be served.
func (q *queue) wake(key table.Key) {
	q.mu.Lock()
	defer q.mu.Unlock()
	serve := q.serve
	if _, busy := q.again[key]; busy {
		q.again[key] = true
		return
	} else if serve == nil {
		return
	}
	q.again[key] = false
	q.working.Go(func() {
		for more := true; more; more = q.next(key) {
			serve(key)
		}
	})
}

func (q *queue) next(key table.Key) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.again[key] && q.serve != nil {
		q.again[key] = false
		return true
	}
	delete(q.again, key)
	return false
}

// run serves records until the context ends, and returns once none is being served.
func (q *queue) run(ctx context.Context, router *wake.Router) {
	q.mu.Lock()
	q.again = map[table.Key]bool{}
	q.serve = func(key table.Key) {
		if err := router.Serve(ctx, key); err != nil && ctx.Err() == nil {
			slog.Error("serving a record", "record", key.String(), "error", err)
		}
	}
	q.mu.Unlock()

	tick := time.NewTicker(500 * time.Millisecond)
	defer tick.Stop()
	for ctx.Err() == nil {
		keys, err := router.Store.Table.Due(ctx, router.Store.Now())
		if err != nil {
			slog.Error("listing what is due", "error", err)
		}
		for _, key := range keys {
			q.wake(key)
		}
		select {
		case <-ctx.Done():
		case <-tick.C:
		}
	}

	q.mu.Lock()
	q.serve = nil
	q.mu.Unlock()
	q.working.Wait()
}
