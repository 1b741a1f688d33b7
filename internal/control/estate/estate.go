// Package estate answers questions about resources across stacks and runs: where one is, and what has
// changed it. It reads the inventories and diffs that runs have stored, and never a state.
//
// It keeps no index and writes nothing, so an answer is never behind the records. It decides
// no rights: a caller says which stacks it may look at.
package estate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/objects"
	"github.com/stackrun/stackrun/internal/store"
)

// Reader answers the questions.
type Reader struct {
	Store     *store.Store
	Artifacts objects.Reader
	// Sees reports whether the runs of a stack's former name may be shown.
	Sees func(stack string) bool
}

// ErrNone means that what is asked for is not stored, or cannot be read.
var ErrNone = errors.New("no inventory is stored")

func unlessNone(err error) error {
	if errors.Is(err, ErrNone) {
		return nil
	}
	return err
}

// each calls f for 0 to n-1. Its calls spend their time waiting, so it makes many at once.
func each(ctx context.Context, n int, f func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	for i := range n {
		group.Go(func() error { return f(ctx, i) })
	}
	return group.Wait()
}

// read decodes an object that an attempt has stored. A task wrote it, and may have written anything.
func read[T any](ctx context.Context, r Reader, key func(string) string, attempt string, decode func([]byte) (T, error)) (value T, err error) {
	if attempt == "" {
		return value, ErrNone
	}
	data, err := r.Artifacts.Get(ctx, key(attempt))
	if errors.Is(err, objects.ErrNotFound) {
		return value, ErrNone
	} else if err != nil {
		return value, err
	}
	if value, err = decode(data); err != nil {
		return value, fmt.Errorf("%w: %s: %w", ErrNone, key(attempt), err)
	}
	return value, nil
}

// nodes returns the graph that a write has left.
func (r Reader) nodes(ctx context.Context, attempt string) ([]change.Node, error) {
	return read(ctx, r, objects.ResourcesKey, attempt, func(data []byte) (nodes []change.Node, err error) {
		err = json.Unmarshal(data, &nodes)
		return nodes, err
	})
}

// sift returns a stack's resources that a query takes. If its last write stored no inventory, the graph serves.
func (r Reader) sift(ctx context.Context, stack lifecycle.Stack, q inventory.Query) (sifted inventory.Sifted, err error) {
	if taken := stack.Inventory; taken.Attempt == "" || (taken.Stale && stack.Outputs > taken.Attempt) {
		nodes, err := r.nodes(ctx, stack.Outputs)
		if !errors.Is(err, ErrNone) {
			sifted.Inventory = inventory.Of(nodes).Only(q)
			return sifted, err
		}
	}
	return read(ctx, r, objects.InventoryKey, stack.Inventory.Attempt, func(data []byte) (inventory.Sifted, error) { return inventory.Sift(data, q) })
}

// Inventory returns a stack's resources.
func (r Reader) Inventory(ctx context.Context, stack lifecycle.Stack) (inventory.Inventory, error) {
	sifted, err := r.sift(ctx, stack, inventory.Query{})
	return sifted.Inventory, err
}

// Details returns a stack's providers and inputs, with the config of its deployed revision.
func (r Reader) Details(ctx context.Context, stack lifecycle.Stack) (inventory.Details, error) {
	taken := stack.Inventory
	details, err := read(ctx, r, objects.DetailsKey, taken.Attempt, inventory.DecodeDetails)
	if err != nil || taken.Config == taken.Attempt {
		return details, err
	}
	deployed, err := read(ctx, r, objects.DetailsKey, taken.Config, inventory.DecodeDetails)
	details.Config = deployed.Config
	return details, unlessNone(err)
}
