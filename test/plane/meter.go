package plane

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/table"
)

// Usage is what some calls to the table would be billed as by DynamoDB.
type Usage struct {
	// Reads are the gets and queries. Commits include the Transactions, which have
	// several items, and those that lost a race.
	Reads, Commits, Transactions int
	// Items were written, with Bytes in all.
	Items, Bytes          int
	ReadUnits, WriteUnits int
	// BytesRead is the size of what the Reads returned.
	BytesRead int
	// Wakes are the stream records that invoke a function.
	Wakes int
}

// Calls returns how often the table was called.
func (u Usage) Calls() int { return u.Reads + u.Commits }

func (u Usage) String() string {
	return fmt.Sprintf("%d reads (%d units), %d commits (%d transactions, %d items, %d bytes, %d units), %d wake-ups",
		u.Reads, u.ReadUnits, u.Commits, u.Transactions, u.Items, u.Bytes, u.WriteUnits, u.Wakes)
}

// Meter is a table that counts its calls, apart for each [Caller].
type Meter struct {
	table.Table
	mu    sync.Mutex
	usage map[string]Usage
}

type callerKey struct{}

// Caller names those who call with the context. Without it the name is "".
func Caller(ctx context.Context, name string) context.Context {
	return context.WithValue(ctx, callerKey{}, name)
}

// Take returns what has been counted since it was last called.
func (m *Meter) Take() map[string]Usage {
	m.mu.Lock()
	defer m.mu.Unlock()
	usage := m.usage
	m.usage = nil
	return usage
}

func (m *Meter) count(ctx context.Context, add func(*Usage)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.usage == nil {
		m.usage = map[string]Usage{}
	}
	caller, _ := ctx.Value(callerKey{}).(string)
	usage := m.usage[caller]
	add(&usage)
	m.usage[caller] = usage
}

// size allows for the attributes that an item has besides its key and data.
func size(r table.Record) int { return len(r.Partition) + len(r.Sort) + len(r.Data) + 80 }

func units(bytes, each int) int { return max(1, (bytes+each-1)/each) }

func (m *Meter) read(ctx context.Context, records ...table.Record) {
	bytes := 0
	for _, record := range records {
		bytes += size(record)
	}
	m.count(ctx, func(u *Usage) {
		u.Reads, u.ReadUnits, u.BytesRead = u.Reads+1, u.ReadUnits+units(bytes, 4096), u.BytesRead+bytes
	})
}

// Get implements [table.Table].
func (m *Meter) Get(ctx context.Context, key table.Key) (table.Record, error) {
	record, err := m.Table.Get(ctx, key)
	m.read(ctx, record)
	return record, err
}

// List implements [table.Table].
func (m *Meter) List(ctx context.Context, query table.Query) ([]table.Record, error) {
	records, err := m.Table.List(ctx, query)
	m.read(ctx, records...)
	return records, err
}

// Due implements [table.Table]. DynamoDB is asked once for each shard.
func (m *Meter) Due(ctx context.Context, now time.Time) ([]table.Key, error) {
	for range table.DueShards {
		m.read(ctx)
	}
	return m.Table.Due(ctx, now)
}

// Commit implements [table.Table].
func (m *Meter) Commit(ctx context.Context, writes ...table.Write) error {
	if len(writes) == 0 {
		return m.Table.Commit(ctx)
	}
	err := m.Table.Commit(ctx, writes...)
	m.count(ctx, func(u *Usage) {
		price := 1
		if u.Commits++; len(writes) > 1 {
			u.Transactions, price = u.Transactions+1, 2
		}
		for _, w := range writes {
			u.WriteUnits += price * units(size(w.Record), 1024)
			if err != nil || w.Check {
				continue
			}
			u.Items, u.Bytes = u.Items+1, u.Bytes+size(w.Record)
			if !w.Due.IsZero() {
				// At most, its entry in the due index is taken out and put back.
				u.WriteUnits += 2
			}
			if w.Wake != "" {
				u.Wakes++
			}
		}
	})
	return err
}
