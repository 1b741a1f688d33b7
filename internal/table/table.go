// Package table is the contract between stackrun and its database: versioned
// records, atomic commits, and an index of what is due. DynamoDB and bbolt both
// implement it and pass the suite in tabletest.
package table

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Limits of DynamoDB, which every implementation enforces so that local mode
// cannot accept what AWS would refuse.
const (
	MaxWrites     = 100
	MaxRecordSize = 390_000
	maxCommitSize = 4_000_000
	maxKeySize    = 1024
)

// Errors that callers tell apart.
var (
	ErrNotFound = errors.New("no such record")
	// ErrConflict means that a record was not at the expected version, or that
	// another commit was in the way. Nothing was written: read and decide again.
	ErrConflict = errors.New("a record changed meanwhile")
)

// Key names a record. Records of one partition are listed in the order of Sort.
type Key struct{ Partition, Sort string }

func (k Key) String() string { return k.Partition + " " + k.Sort }

// Record is a stored value.
type Record struct {
	Key
	// Version counts the record's writes. It is 0 for one that does not exist.
	Version int64
	Data    []byte
	// Due is when the record needs attention, to the millisecond. Zero means never.
	Due time.Time
	// Expires is when the table may drop the record. Zero means never.
	Expires time.Time
}

// Write stores or deletes a record, provided that it is still at Version.
type Write struct {
	Record
	Delete bool
	// Check leaves the record as it is: only its version is tested.
	Check bool
	// Wake names the stream handler that this write should wake, if any.
	Wake string
}

// Query selects records of one partition.
type Query struct {
	Partition string
	Prefix    string
	// After skips the records up to and including this sort key, in the order of the query.
	After      string
	Descending bool
	// Limit is the most records to return. Zero means all.
	Limit int
}

// Table is a database. Get and List see every commit that has returned.
type Table interface {
	Get(ctx context.Context, key Key) (Record, error)
	List(ctx context.Context, query Query) ([]Record, error)
	// Due returns keys whose due time is not after now, earliest first. It may
	// lag behind commits, so it finds candidates and decides nothing.
	Due(ctx context.Context, now time.Time) ([]Key, error)
	// Commit makes all the writes or none. After an error other than
	// [ErrConflict] it is unknown which.
	Commit(ctx context.Context, writes ...Write) error
}

// Check returns an error for a commit that DynamoDB would refuse.
func Check(writes []Write) error {
	if len(writes) > MaxWrites {
		return fmt.Errorf("a commit has %d writes, and the limit is %d", len(writes), MaxWrites)
	}
	seen, total := map[Key]bool{}, 0
	for _, w := range writes {
		size := len(w.Partition) + len(w.Sort) + len(w.Data)
		total += size
		switch {
		case w.Partition == "" || w.Sort == "" || max(len(w.Partition), len(w.Sort)) > maxKeySize:
			return fmt.Errorf("key %.100q has a part that is empty or longer than %d bytes", w.Key, maxKeySize)
		case seen[w.Key]:
			return fmt.Errorf("a commit writes %s twice", w.Key)
		case size > MaxRecordSize:
			return fmt.Errorf("record %s has %d bytes, and the limit is %d", w.Key, size, MaxRecordSize)
		case total > maxCommitSize:
			return fmt.Errorf("a commit has more than %d bytes", maxCommitSize)
		}
		seen[w.Key] = true
	}
	return nil
}
