package bolt

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"go.etcd.io/bbolt"

	"github.com/stackrun/stackrun/internal/table"
)

// commit is one call of [Table.Commit]. done is closed once err is set.
type commit struct {
	writes []table.Write
	err    error
	done   chan struct{}
}

// Commit implements [table.Table].
//
// Most of a commit's time goes to the disk's flush, so those that arrive during
// one share the next. bbolt's own Batch would make each wait for a timer.
func (t *Table) Commit(ctx context.Context, writes ...table.Write) error {
	if err := errors.Join(ctx.Err(), table.Check(writes)); err != nil || len(writes) == 0 {
		return err
	}
	c := &commit{writes: writes, done: make(chan struct{})}
	t.mu.Lock()
	t.waiting = append(t.waiting, c)
	t.mu.Unlock()
	select {
	case <-c.done:
	case t.writing <- struct{}{}:
		t.flush()
		<-t.writing
	}
	if c.err != nil {
		return c.err
	}
	for _, w := range writes {
		if w.Wake != "" && !w.Delete {
			t.feed(w.Key)
		}
	}
	return nil
}

// flush saves or refuses every commit that is waiting.
func (t *Table) flush() {
	t.mu.Lock()
	group := t.waiting
	t.waiting = nil
	t.mu.Unlock()
	if len(group) == 0 {
		return
	}
	conflicts := make([]error, len(group))
	err := t.update(func(tx *bbolt.Tx) error {
		// Without a write there is nothing to flush.
		result := table.ErrConflict
		for i, c := range group {
			conflicts[i] = conflict(tx, c.writes)
			if conflicts[i] != nil {
				continue
			}
			for _, w := range c.writes {
				result = apply(tx, w)
				if result != nil {
					return result
				}
			}
		}
		return result
	})
	for i, c := range group {
		c.err = cmp.Or(conflicts[i], err)
		close(c.done)
	}
}

// update keeps a panic over a damaged file from leaving other commits waiting for good.
func (t *Table) update(change func(*bbolt.Tx) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("writing %s: panic: %v", t.db.Path(), p)
		}
	}()
	return t.db.Update(change)
}

// stored returns a record without its data, or an empty one.
func stored(tx *bbolt.Tx, key []byte) table.Record {
	if value := tx.Bucket(records).Get(key); value != nil {
		return decode(key, value[:headerSize])
	}
	return table.Record{}
}

func conflict(tx *bbolt.Tx, writes []table.Write) error {
	for _, w := range writes {
		if stored(tx, encodeKey(w.Key)).Version != w.Version {
			return fmt.Errorf("%s: %w", w.Key, table.ErrConflict)
		}
	}
	return nil
}

func apply(tx *bbolt.Tx, w table.Write) error {
	if w.Check {
		return nil
	}
	all, due, key := tx.Bucket(records), tx.Bucket(dueIndex), encodeKey(w.Key)
	if old := stored(tx, key); !old.Due.IsZero() {
		if err := due.Delete(dueKey(old)); err != nil {
			return err
		}
	}
	if w.Delete {
		return all.Delete(key)
	}
	if !w.Due.IsZero() {
		if err := due.Put(dueKey(w.Record), []byte{}); err != nil {
			return err
		}
	}
	value := binary.BigEndian.AppendUint64(nil, uint64(w.Version+1))
	return all.Put(key, append(appendTime(appendTime(value, w.Due), w.Expires), w.Data...))
}
