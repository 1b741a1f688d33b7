package pull

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
)

const (
	// MaxCompared bounds the resources of one preview that are compared with other requests',
	// and maxComparedInAll those of a request.
	MaxCompared      = 2000
	maxComparedInAll = 10_000
	// maxOverlaps bounds the requests that a comment names, and maxExamples their resources.
	maxOverlaps = 5
	maxExamples = 3
)

// Changes are the resources that an open request's previews change.
type Changes struct {
	Number int `json:"number"`
	// Resources holds their keys by stack.
	Resources map[string][]string `json:"resources,omitempty"`
}

// ResourceKey returns a short name for a resource of a diff, or "" for the stack itself.
func ResourceKey(r change.Resource) string {
	if r.IsRoot() {
		return ""
	}
	return digest(r.URN)
}

// Take brings the changes up to date with a request. previewed holds the resources of the
// previews that have ended. The others keep their last ones, so that no comment has to be
// edited merely because another request is being previewed again.
func (c *Changes) Take(p Pull, previewed map[string][]string) {
	old, room := c.Resources, maxComparedInAll
	c.Number, c.Resources = p.Number(), map[string][]string{}
	for _, row := range p.Rows {
		keys, ended := previewed[row.Stack]
		if !ended {
			keys = old[row.Stack]
		}
		if keys = keys[:min(len(keys), room)]; p.Open && !row.Review && !row.Dropped && len(keys) > 0 {
			c.Resources[row.Stack], room = keys, room-len(keys)
		}
	}
}

// Overlaps are the other open requests that change the same resources as one.
type Overlaps struct {
	// With are the oldest of them, and More is true if there are others.
	With []Overlap `json:"with,omitempty"`
	More bool      `json:"more,omitempty"`
	// Sign goes before a number to make it a link, where that is not #. It is set as a comment is made.
	Sign string `json:"-"`
}

// Overlap is what one other request changes too.
type Overlap struct {
	Number int `json:"number"`
	// Count is how many resources those are, and Examples are the first of them.
	Count    int      `json:"count"`
	Examples []Shared `json:"examples"`
}

// Shared is a resource of a stack, by its [ResourceKey].
type Shared struct {
	Stack string `json:"stack"`
	Key   string `json:"key"`
}

// Equal reports whether a comment would say the same of both.
func (o Overlaps) Equal(other Overlaps) bool {
	return o.More == other.More && slices.EqualFunc(o.With, other.With, func(a, b Overlap) bool {
		return a.Number == b.Number && a.Count == b.Count && slices.Equal(a.Examples, b.Examples)
	})
}

func (c Changes) shared() (all []Shared) {
	for stack, keys := range c.Resources {
		for _, key := range keys {
			all = append(all, Shared{stack, key})
		}
	}
	slices.SortFunc(all, func(a, b Shared) int { return cmp.Or(strings.Compare(a.Stack, b.Stack), strings.Compare(a.Key, b.Key)) })
	return all
}

// FindOverlaps compares some requests with each other, and returns the result by number.
func FindOverlaps(requests []Changes) map[int]Overlaps {
	slices.SortFunc(requests, func(a, b Changes) int { return a.Number - b.Number })
	changers := map[Shared][]int{}
	for _, c := range requests {
		for _, resource := range c.shared() {
			// Besides those that are named, one may be the request itself and one shows that there are more.
			if len(changers[resource]) < maxOverlaps+2 {
				changers[resource] = append(changers[resource], c.Number)
			}
		}
	}
	found := map[int]Overlaps{}
	for _, c := range requests {
		common := map[int][]Shared{}
		for _, resource := range c.shared() {
			for _, other := range changers[resource] {
				common[other] = append(common[other], resource)
			}
		}
		delete(common, c.Number)
		overlaps := Overlaps{More: len(common) > maxOverlaps}
		for _, other := range slices.Sorted(maps.Keys(common))[:min(len(common), maxOverlaps)] {
			all := common[other]
			overlaps.With = append(overlaps.With, Overlap{other, len(all), all[:min(len(all), maxExamples)]})
		}
		found[c.Number] = overlaps
	}
	return found
}
