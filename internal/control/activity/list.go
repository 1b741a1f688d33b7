package activity

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/store"
)

// For someone who sees only some stacks, one page reads deliveries in batches, and looks at no more than siftDepth.
const (
	siftBatch = 100
	siftDepth = 1000
)

// DeliveryQuery asks for a page of deliveries.
type DeliveryQuery struct {
	Repositories []string
	// Commit, if it is set, is a whole SHA of the first repository.
	Commit string
	Before string
	Limit  int
}

// ListDeliveries explains the newest deliveries that concern someone. next is where the following
// page begins, if there is one: the ID of this one's last, or a [store.Store.Bookmark].
func ListDeliveries(ctx context.Context, s *store.Store, q DeliveryQuery, sight Sight) (views []protocol.Delivery, next string, err error) {
	within, err := reachOf(ctx, s, sight)
	if err != nil {
		return nil, "", err
	}
	var found []store.Delivery
	if sv := newSieve(s, within); q.Commit == "" {
		found, next, err = sv.newest(ctx, q)
	} else {
		found, err = sv.ofCommit(ctx, q)
	}
	if err != nil {
		return nil, "", err
	}
	if len(found) > q.Limit || (len(found) == q.Limit && next != "") {
		found, next = found[:q.Limit], found[q.Limit-1].ID
	} else if next != "" {
		if next, err = s.Bookmark(ctx, next); err != nil {
			return nil, "", err
		}
	}
	views, err = explainDeliveries(ctx, s, found, within)
	return views, next, err
}

// newest returns more than a page if it can. Otherwise stopped is the last ID that it has looked at, unless none is older.
func (sv *sieve) newest(ctx context.Context, q DeliveryQuery) (found []store.Delivery, stopped string, err error) {
	size, stopped := q.Limit+1, q.Before
	for looked := 0; looked+size <= siftDepth && len(found) <= q.Limit; looked, size = looked+size, siftBatch {
		batch, err := sv.store.Deliveries(ctx, q.Repositories, stopped, size)
		if err != nil {
			return nil, "", err
		}
		kept, err := sv.sift(ctx, batch)
		if found = append(found, kept...); err != nil || len(batch) < size {
			return found, "", err
		}
		stopped = batch[size-1].ID
	}
	return found, stopped, nil
}

// ofCommit returns all that have brought a commit.
func (sv *sieve) ofCommit(ctx context.Context, q DeliveryQuery) (found []store.Delivery, err error) {
	repository := q.Repositories[0]
	if sv.sight != nil {
		if c, err := TellCommit(ctx, sv.store, repository, q.Commit, sv.sight); err != nil || !c.known {
			return nil, err
		}
	}
	readings, err := sv.store.ReadingsOf(ctx, repository, q.Commit)
	for _, reading := range readings {
		served, listErr := sv.store.DeliveriesOf(ctx, repository, reading)
		found, err = append(found, served...), errors.Join(err, listErr)
	}
	if err != nil {
		return nil, err
	}
	found = slices.DeleteFunc(found, func(d store.Delivery) bool { return q.Before != "" && d.ID >= q.Before })
	slices.SortFunc(found, func(a, b store.Delivery) int { return strings.Compare(b.ID, a.ID) })
	return sv.sift(ctx, found)
}
