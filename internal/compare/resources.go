package compare

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/redact"
)

// Resource is how a resource differs from its counterpart, or that it has none.
type Resource struct {
	Kind       Kind         `json:"kind" enum:"only_first,only_second,different,secret,expected"`
	Type       string       `json:"type"`
	First      string       `json:"first,omitempty" doc:"Its name in the first stack."`
	Second     string       `json:"second,omitempty" doc:"Its name in the second."`
	Properties []Difference `json:"properties,omitempty" doc:"Its inputs, and in brackets its options. The real differences come first."`
	More       int          `json:"more,omitempty" doc:"How many more there are than fit."`
}

// Name returns its name, or both if they differ.
func (r Resource) Name() string {
	if r.First == "" || r.Second == "" || r.First == r.Second {
		return cmp.Or(r.First, r.Second)
	}
	return r.First + " / " + r.Second
}

// KnowsInputs reports whether the inputs of the side's resources can be compared.
func (s Side) KnowsInputs() bool {
	return s.Inventory != nil && !s.Inventory.Partial && s.Details != nil && s.Details.Inputs != nil
}

// Resources compares the resources of two stacks whose inventories are known. It lists those with
// real differences, and with all also those that are [Secret] or [Expected], and such properties.
func Resources(first, second Side, all bool) (tally Tally, listed []Resource) {
	p := newPairing(first, second)
	note := func(r Resource) {
		if tally.add(r.Kind); r.Kind == same || (!all && !r.Kind.Real()) {
			return
		}
		r.Properties, r.More = fit(slices.DeleteFunc(r.Properties, func(d Difference) bool { return !all && !d.Kind.Real() }), maxResourceSize)
		r.Type, r.First, r.Second = lifecycle.Clip(r.Type, maxNameSize), lifecycle.Clip(r.First, maxNameSize), lifecycle.Clip(r.Second, maxNameSize)
		listed = append(listed, r)
	}
	taken := make([]bool, len(p.resources[1]))
	for i, a := range p.resources[0] {
		j := p.counterparts[i]
		if j < 0 {
			note(Resource{Kind: OnlyFirst, Type: a.Type, First: a.Name()})
			continue
		}
		b := p.resources[1][j]
		taken[j] = true
		found := p.options(a, b)
		if p.knowsInputs(a, b) {
			found = append(found, p.inputs(a, b)...)
		} else if !worst(found).Real() {
			tally.Unknown++
			continue
		}
		note(Resource{Kind: worst(found), Type: a.Type, First: a.Name(), Second: b.Name(), Properties: found})
	}
	for j, b := range p.resources[1] {
		if !taken[j] {
			note(Resource{Kind: OnlySecond, Type: b.Type, Second: b.Name()})
		}
	}
	slices.SortStableFunc(listed, func(a, b Resource) int {
		return cmp.Or(slices.Index(kinds, a.Kind)-slices.Index(kinds, b.Kind), strings.Compare(a.Type, b.Type),
			strings.Compare(a.First, b.First), strings.Compare(a.Second, b.Second))
	})
	return tally, listed
}

// Pages divides resources into pages of up to some number, and of up to some bytes.
func Pages(resources []Resource, most, bytes int) (pages [][]Resource) {
	start, room := 0, bytes
	for i, r := range resources {
		size := len(r.Type) + len(r.First) + len(r.Second) + 60
		for _, d := range r.Properties {
			size += d.size()
		}
		if i-start == most || (size > room && i > start) {
			pages, start, room = append(pages, resources[start:i]), i, bytes
		}
		room -= size
	}
	return append(pages, resources[start:])
}

// pairing is two stacks' resources, with the counterpart of each of the first's.
type pairing struct {
	first, second Side
	resources     [2][]inventory.Resource
	counterparts  []int
	swaps         swaps
	// urns counts each URN. Masking can make two the same, and then their inputs are not known apart.
	urns [2]map[string]int
}

func newPairing(first, second Side) pairing {
	p := pairing{first: first, second: second, resources: [2][]inventory.Resource{first.Inventory.Resources, second.Inventory.Resources}, swaps: stackSwaps(first, second)}
	for side, resources := range p.resources {
		p.urns[side] = map[string]int{}
		for _, r := range resources {
			p.urns[side][r.URN]++
		}
	}
	// A URN has the stack, the project, the types from its topmost parent's down, and the name.
	types := func(r inventory.Resource) string {
		if parts := strings.SplitN(r.URN, "::", 4); len(parts) == 4 {
			return parts[2]
		}
		return r.Type
	}
	words := stackWords(first, second)
	by := func(kind func(inventory.Resource) string, name func(side int, name string) string) func(side, i int) string {
		return func(side, i int) string {
			r := p.resources[side][i]
			return kind(r) + "::" + name(side, r.Name())
		}
	}
	own, exact := func(r inventory.Resource) string { return r.Type }, func(_ int, name string) string { return name }
	p.counterparts = match(len(p.resources[0]), len(p.resources[1]), by(types, exact), by(types, words.blank), by(own, exact), by(own, words.blank))
	return p
}

// options compares what is not among a resource's inputs.
func (p pairing) options(a, b inventory.Resource) (found []Difference) {
	flag := func(name string, first, second bool) {
		found = append(found, differ{}.values(name, json.RawMessage(strconv.FormatBool(first)), json.RawMessage(strconv.FormatBool(second)))...)
	}
	switch name := a.Name(); {
	case strings.Contains(name, redact.Mask):
		found = difference("(name)", Secret, quote(name), quote(b.Name()))
	case name != b.Name():
		found = difference("(name)", Expected, quote(name), quote(b.Name()))
	}
	flag("(protect)", a.Protected, b.Protected)
	if !p.first.Inventory.Partial && !p.second.Inventory.Partial {
		flag("(only read)", a.Read, b.Read)
	}
	// What a program looks up is chosen by its ID.
	if a.Read && b.Read {
		found = append(found, differ{swaps: p.swaps}.values("(id)", quote(a.ID), quote(b.ID))...)
	}
	i, parentA := p.parent(0, a)
	j, parentB := p.parent(1, b)
	if (i < 0) != (j < 0) || (i >= 0 && p.counterparts[i] != j) {
		found = append(found, difference("(parent)", Different, quote(parentA), quote(parentB))...)
	}
	return found
}

// parent returns the place and the name of a resource's parent, with -1 for the stack.
func (p pairing) parent(side int, r inventory.Resource) (int, string) {
	if r.Parent == nil || *r.Parent < 0 || *r.Parent >= len(p.resources[side]) {
		return -1, "the stack"
	}
	parent := p.resources[side][*r.Parent]
	return *r.Parent, parent.Type + " " + parent.Name()
}

func (p pairing) knowsInputs(a, b inventory.Resource) bool {
	return p.first.KnowsInputs() && p.second.KnowsInputs() && p.urns[0][a.URN] == 1 && p.urns[1][b.URN] == 1
}

// inputs expects a resource to name the counterparts of those that it depends on, and no others:
// a policy's ID is its bucket's name, and must not explain why the buckets are named differently.
func (p pairing) inputs(a, b inventory.Resource) []Difference {
	pairs := [][2]string{{autoName(a), autoName(b)}}
	parent, _ := p.parent(0, a)
	for _, i := range append(slices.Clip(a.Needs), parent) {
		if i < 0 || i >= len(p.counterparts) || p.counterparts[i] < 0 {
			continue
		}
		x, y := p.resources[0][i], p.resources[1][p.counterparts[i]]
		for _, pair := range [][2]string{{x.ID, y.ID}, {x.ARN, y.ARN}, {x.CloudName, y.CloudName}, {autoName(x), autoName(y)}} {
			if min(len(pair[0]), len(pair[1])) >= shortestID {
				pairs = append(pairs, pair)
			}
		}
	}
	first, _ := as[map[string]json.RawMessage](p.first.Details.Inputs[a.URN], '{')
	second, _ := as[map[string]json.RawMessage](p.second.Details.Inputs[b.URN], '{')
	return differ{swaps: p.swaps.with(pairs...)}.members("", first, second)
}

// shortestID keeps an ID such as "3" from explaining a value that is the same by chance.
const shortestID = 4
