// Package bolt keeps the table in one bbolt file, for local mode. A commit is on
// disk when it returns.
package bolt

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/stackrun/stackrun/internal/table"
)

// ErrInUse means that another process has the file open.
var ErrInUse = errors.New("the table is open in another process")

var (
	// records maps partition, NUL, sort to version, due, expires, data.
	records = []byte("records")
	// dueIndex holds the due time followed by the record's key.
	dueIndex = []byte("due")
)

const headerSize = 3 * 8

// Table is a [table.Table] in a file.
type Table struct {
	db   *bbolt.DB
	feed func(table.Key)

	// writing is full while a commit is saving itself and those that wait.
	writing chan struct{}
	mu      sync.Mutex
	waiting []*commit
}

// Open opens or creates a table. feed plays the part of DynamoDB's stream: it is
// called after each commit with the key of each write that has Wake set.
func Open(path string, feed func(table.Key)) (*Table, error) {
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: time.Second})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, ErrInUse
	} else if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		_, recordsErr := tx.CreateBucketIfNotExists(records)
		_, dueErr := tx.CreateBucketIfNotExists(dueIndex)
		return errors.Join(recordsErr, dueErr)
	})
	if err != nil {
		return nil, errors.Join(fmt.Errorf("preparing %s: %w", path, err), db.Close())
	}
	return &Table{db: db, feed: feed, writing: make(chan struct{}, 1)}, nil
}

// Close releases the file.
func (t *Table) Close() error { return t.db.Close() }

func encodeKey(key table.Key) []byte { return []byte(key.Partition + "\x00" + key.Sort) }

func decodeKey(key []byte) table.Key {
	partition, sort, _ := bytes.Cut(key, []byte{0})
	return table.Key{Partition: string(partition), Sort: string(sort)}
}

func appendTime(b []byte, t time.Time) []byte {
	if t.IsZero() {
		return binary.BigEndian.AppendUint64(b, 0)
	}
	return binary.BigEndian.AppendUint64(b, uint64(t.UnixMilli()))
}

func decodeTime(b []byte) time.Time {
	if millis := binary.BigEndian.Uint64(b); millis != 0 {
		return time.UnixMilli(int64(millis))
	}
	return time.Time{}
}

func decode(key, value []byte) table.Record {
	return table.Record{
		Key:     decodeKey(key),
		Version: int64(binary.BigEndian.Uint64(value)),
		Due:     decodeTime(value[8:]),
		Expires: decodeTime(value[16:]),
		Data:    bytes.Clone(value[headerSize:]),
	}
}

func dueKey(r table.Record) []byte { return append(appendTime(nil, r.Due), encodeKey(r.Key)...) }

// Get implements [table.Table].
func (t *Table) Get(_ context.Context, key table.Key) (table.Record, error) {
	var record table.Record
	err := t.db.View(func(tx *bbolt.Tx) error {
		value := tx.Bucket(records).Get(encodeKey(key))
		if value == nil {
			return table.ErrNotFound
		}
		record = decode(encodeKey(key), value)
		return nil
	})
	return record, err
}

// List implements [table.Table].
func (t *Table) List(_ context.Context, q table.Query) ([]table.Record, error) {
	var found []table.Record
	err := t.db.View(func(tx *bbolt.Tx) error {
		prefix := encodeKey(table.Key{Partition: q.Partition, Sort: q.Prefix})
		c := tx.Bucket(records).Cursor()
		key, value, step := seek(c, q, prefix)
		for ; bytes.HasPrefix(key, prefix) && (q.Limit == 0 || len(found) < q.Limit); key, value = step() {
			found = append(found, decode(key, value))
		}
		return nil
	})
	return found, err
}

// seek moves to the first record of a query, and returns the way to the next.
func seek(c *bbolt.Cursor, q table.Query, prefix []byte) (key, value []byte, step func() ([]byte, []byte)) {
	after := encodeKey(table.Key{Partition: q.Partition, Sort: q.After})
	if !q.Descending {
		if q.After != "" {
			prefix = append(bytes.Clone(after), 0)
		}
		key, value = c.Seek(prefix)
		return key, value, c.Next
	}
	if q.After == "" {
		// No byte of UTF-8 text is as high as this.
		after = append(bytes.Clone(prefix), 0xFF)
	}
	key, _ = c.Seek(after)
	if key == nil {
		key, value = c.Last()
	} else {
		key, value = c.Prev()
	}
	return key, value, c.Prev
}

// Due implements [table.Table].
func (t *Table) Due(_ context.Context, now time.Time) ([]table.Key, error) {
	var keys []table.Key
	err := t.db.View(func(tx *bbolt.Tx) error {
		c := tx.Bucket(dueIndex).Cursor()
		for key, _ := c.First(); key != nil && !decodeTime(key).After(now); key, _ = c.Next() {
			keys = append(keys, decodeKey(key[8:]))
		}
		return nil
	})
	return keys, err
}

// Expire drops the records that have expired, as DynamoDB's TTL does.
func (t *Table) Expire(now time.Time) error {
	return t.db.Update(func(tx *bbolt.Tx) error {
		var expired []table.Record
		err := tx.Bucket(records).ForEach(func(key, value []byte) error {
			if expires := decodeTime(value[16:]); !expires.IsZero() && expires.Before(now) {
				expired = append(expired, decode(key, value))
			}
			return nil
		})
		for _, record := range expired {
			err = errors.Join(err, apply(tx, table.Write{Record: record, Delete: true}))
		}
		return err
	})
}
