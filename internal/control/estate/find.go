package estate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

const maxRivals = 10

// Search says which resources are sought.
type Search struct {
	// Stacks are all that may be looked at, and Within takes those whose resources are wanted.
	Stacks []string
	Within func(stack string) bool
	Query  inventory.Query
	// Duplicates leaves out the resources that no other stack manages.
	Duplicates bool
	Limit      int
}

type hit struct {
	inventory.Resource
	stack string
	exact bool
}

// search is one under way. It holds no more resources than are asked for, however many match.
type search struct {
	Search

	mu    sync.Mutex
	found protocol.Found
	hits  []hit
	// formerly holds the names that stacks had before.
	formerly map[string]string
	// first holds the first stack to make each claim, and shared all of them where there are several.
	first  map[uint64]int
	shared map[uint64][]int
}

// Find searches each stack's inventory.
func (r Reader) Find(ctx context.Context, wanted Search) (protocol.Found, error) {
	s := &search{Search: wanted, first: map[uint64]int{}, shared: map[uint64][]int{}, formerly: map[string]string{}}
	err := r.scan(ctx, s)
	if err == nil && s.Duplicates {
		err = r.revisit(ctx, s, slices.Collect(maps.Keys(s.shared)), func(stack string, resources []inventory.Resource) {
			if s.Within(stack) {
				s.take(stack, slices.DeleteFunc(resources, func(r inventory.Resource) bool { return !s.Query.Takes(r) }))
			}
		})
	}
	if err != nil {
		return protocol.Found{}, err
	}
	slices.Sort(s.found.Lacking)
	slices.Sort(s.found.Partial)
	s.found.Resources, err = r.describe(ctx, s.hits, s.formerly)
	return s.found, cmp.Or(err, r.addRivals(ctx, s))
}

// scan reads each stack once. One that seems to have been renamed keeps its old inventory, and so
// counts only until its successor has one.
func (r Reader) scan(ctx context.Context, s *search) error {
	visit := func(ctx context.Context, i int, stack lifecycle.Stack) error {
		q := s.Query
		if s.Duplicates || !s.Within(stack.Name) {
			q = inventory.Nothing
		}
		sifted, err := r.sift(ctx, stack, q)
		s.note(i, stack, sifted, errors.Is(err, ErrNone))
		return unlessNone(err)
	}
	renamed, succeeded := make([]*lifecycle.Stack, len(s.Stacks)), make([]string, len(s.Stacks))
	err := each(ctx, len(s.Stacks), func(ctx context.Context, i int) error {
		stack, err := r.Store.Stack(ctx, s.Stacks[i])
		if stack.Outputs != "" || stack.Inventory.Attempt != "" {
			succeeded[i] = stack.Formerly
		}
		switch {
		case err != nil:
			return err
		case stack.Hold != nil && stack.Hold.Renamed:
			renamed[i] = &stack
			return nil
		default:
			return visit(ctx, i, stack)
		}
	})
	for i, stack := range renamed {
		if err == nil && stack != nil && !stack.Hold.Shared && !slices.Contains(succeeded, stack.Name) {
			err = visit(ctx, i, *stack)
		}
	}
	return err
}

// note adds what one stack has.
func (s *search) note(i int, stack lifecycle.Stack, sifted inventory.Sifted, none bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, claim := range sifted.Claims {
		switch other, claimed := s.first[claim]; {
		case !claimed:
			s.first[claim] = i
		case other == i || slices.Contains(s.shared[claim], i):
		case s.shared[claim] == nil:
			s.shared[claim] = []int{other, i}
		default:
			s.shared[claim] = append(s.shared[claim], i)
		}
	}
	if !s.Within(stack.Name) {
		return
	}
	s.found.Stacks++
	s.formerly[stack.Name] = stack.Formerly
	if stack.LacksInventory() || (none && stack.Inventory.Attempt != "") {
		s.found.Lacking = append(s.found.Lacking, stack.Name)
	} else if sifted.Partial {
		s.found.Partial = append(s.found.Partial, stack.Name)
	}
	s.take(stack.Name, sifted.Resources)
}

// take counts some resources that match, and keeps the best so far.
func (s *search) take(stack string, resources []inventory.Resource) {
	if len(resources) == 0 {
		return
	}
	s.found.Total += len(resources)
	for _, r := range resources {
		s.hits = append(s.hits, hit{r, stack, s.Query.Names(r)})
	}
	slices.SortFunc(s.hits, func(a, b hit) int {
		byThing := 0
		if s.Duplicates {
			byThing = cmp.Or(strings.Compare(a.ID, b.ID), cmp.Compare(a.Claim, b.Claim))
		}
		return cmp.Or(byThing, rank(a)-rank(b), strings.Compare(a.stack, b.stack), strings.Compare(a.Name(), b.Name()), strings.Compare(a.URN, b.URN))
	})
	s.hits = slices.Delete(s.hits, min(len(s.hits), s.Limit), len(s.hits))
}

// rank puts first what is named exactly, and a stack that manages it before one that looks it up.
func rank(h hit) (place int) {
	if !h.exact {
		place += 2
	}
	if h.Read {
		place++
	}
	return place
}

// revisit passes on, a stack at a time, the resources that make some claims which several stacks share.
func (r Reader) revisit(ctx context.Context, s *search, claims []uint64, visit func(stack string, resources []inventory.Resource)) error {
	wanted, claimants := map[uint64]bool{}, map[int]bool{}
	for _, claim := range claims {
		for _, i := range s.shared[claim] {
			wanted[claim], claimants[i] = true, true
		}
	}
	stacks := slices.Collect(maps.Keys(claimants))
	return each(ctx, len(stacks), func(ctx context.Context, i int) error {
		name := s.Stacks[stacks[i]]
		stack, err := r.Store.Stack(ctx, name)
		if err != nil {
			return err
		}
		inv, err := r.Inventory(ctx, stack)
		s.mu.Lock()
		defer s.mu.Unlock()
		visit(name, slices.DeleteFunc(inv.Resources, func(r inventory.Resource) bool { return !wanted[r.Claim] }))
		return unlessNone(err)
	})
}

func (r Reader) addRivals(ctx context.Context, s *search) error {
	claims, holders := make([]uint64, len(s.hits)), map[uint64][]protocol.Rival{}
	for i, h := range s.hits {
		claims[i] = h.Claim
	}
	err := r.revisit(ctx, s, claims, func(stack string, resources []inventory.Resource) {
		for _, resource := range resources {
			holders[resource.Claim] = append(holders[resource.Claim], protocol.Rival{Stack: stack, URN: resource.URN})
		}
	})
	for i, h := range s.hits {
		rivals := slices.DeleteFunc(slices.Clone(holders[h.Claim]), func(other protocol.Rival) bool { return other.Stack == h.stack })
		slices.SortFunc(rivals, func(a, b protocol.Rival) int {
			return cmp.Or(strings.Compare(a.Stack, b.Stack), strings.Compare(a.URN, b.URN))
		})
		s.found.Resources[i].Rivals = rivals[:min(len(rivals), maxRivals)]
	}
	return err
}

// describe returns the hits with their last changes.
func (r Reader) describe(ctx context.Context, hits []hit, formerly map[string]string) ([]protocol.Resource, error) {
	views, byStack := make([]protocol.Resource, len(hits)), map[string][]int{}
	for i, h := range hits {
		byStack[h.stack] = append(byStack[h.stack], i)
	}
	stacks := slices.Collect(maps.Keys(byStack))
	return views, each(ctx, len(stacks), func(ctx context.Context, n int) (err error) {
		past := r.pastOf(stacks[n], formerly[stacks[n]])
		for _, i := range byStack[stacks[n]] {
			if views[i], err = past.describe(ctx, hits[i].Resource); err != nil {
				return err
			}
		}
		return nil
	})
}
