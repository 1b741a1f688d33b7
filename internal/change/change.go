// Package change describes what a Pulumi operation did or would do: how many
// resources, which ones, and which of their properties.
package change

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Op is what happens to a resource, property or output.
type Op string

// The operations, from the most destructive to the least.
const (
	Delete  Op = "delete"
	Replace Op = "replace"
	Update  Op = "update"
	Create  Op = "create"
	Same    Op = "same"
)

// What restoring a state does to resources, none of which it touches. They are not counted.
const (
	// Orphan: the resource stays in the cloud and leaves the state.
	Orphan Op = "orphan"
	// Track: the resource returns to the state, whether or not it still exists.
	Track Op = "track"
)

var severity = []Op{Delete, Replace, Update, Create, Same, Orphan, Track}

// Counts are the resources by operation. The stack's own root resource is
// counted, as it is in Pulumi's summary.
type Counts struct {
	Create  int `json:"create"`
	Update  int `json:"update"`
	Replace int `json:"replace"`
	Delete  int `json:"delete"`
	Same    int `json:"same"`
}

// Add counts one resource.
func (c *Counts) Add(op Op) {
	switch op {
	case Create:
		c.Create++
	case Update:
		c.Update++
	case Replace:
		c.Replace++
	case Delete:
		c.Delete++
	case Same:
		c.Same++
	default:
	}
}

// Only returns the counts with every resource unchanged that is not in a diff.
func (c Counts) Only(d Diff) Counts {
	only := Counts{Same: c.Create + c.Update + c.Replace + c.Delete + c.Same - len(d.Resources)}
	for _, r := range d.Resources {
		only.Add(r.Op)
	}
	return only
}

// String lists the counts that are not zero, as in "1 delete, 2 create".
func (c Counts) String() string {
	var parts []string
	for i, n := range []int{c.Delete, c.Replace, c.Update, c.Create} {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, severity[i]))
		}
	}
	if len(parts) == 0 {
		return "no resource changes"
	}
	return strings.Join(parts, ", ")
}

// Property is a change of one value. Old and New are JSON, with "[secret]" and
// "[unknown]" in place of such values.
type Property struct {
	Path string          `json:"path"`
	Op   Op              `json:"op"`
	Old  json.RawMessage `json:"old,omitempty"`
	New  json.RawMessage `json:"new,omitempty"`
}

// Resource is a change of one resource.
type Resource struct {
	URN        string     `json:"urn"`
	Type       string     `json:"type"`
	Op         Op         `json:"op"`
	Properties []Property `json:"properties,omitempty"`
}

// Name returns the name that the program gave the resource.
func (r Resource) Name() string {
	parts := strings.SplitN(r.URN, "::", 4)
	return parts[len(parts)-1]
}

// Diff is everything that an operation changes.
type Diff struct {
	Resources []Resource `json:"resources"`
	Outputs   []Property `json:"outputs"`
	Findings  []Finding  `json:"findings,omitempty"`
}

// Unknown stands for a value that a preview cannot know yet.
const Unknown = "[unknown]"

// Finding is what a policy has to say about a change.
type Finding struct {
	Policy string `json:"policy"`
	// Mandatory is true for a finding that stops the run.
	Mandatory bool   `json:"mandatory"`
	URN       string `json:"urn,omitempty"`
	Message   string `json:"message"`
}

// Empty reports whether nothing changes. A change of outputs alone is a change.
func (d Diff) Empty() bool { return len(d.Resources) == 0 && len(d.Outputs) == 0 }

// Sort puts deletes and replacements first.
func (d Diff) Sort() {
	slices.SortFunc(d.Resources, func(a, b Resource) int {
		if order := slices.Index(severity, a.Op) - slices.Index(severity, b.Op); order != 0 {
			return order
		}
		return strings.Compare(a.URN, b.URN)
	})
	slices.SortFunc(d.Findings, func(a, b Finding) int { return strings.Compare(a.URN+" "+a.Policy, b.URN+" "+b.Policy) })
}

// Destructive returns the resources that are deleted or replaced.
func (d Diff) Destructive() []Resource {
	return slices.DeleteFunc(slices.Clone(d.Resources), func(r Resource) bool { return r.Op != Delete && r.Op != Replace })
}

// Unknowns names the values that a preview could not know, and so a plan cannot bind.
func (d Diff) Unknowns() []string {
	var names []string
	note := func(owner string, properties []Property) {
		for _, p := range properties {
			if bytes.Contains(p.New, []byte(`"`+Unknown+`"`)) {
				names = append(names, owner+"."+p.Path)
			}
		}
	}
	for _, r := range d.Resources {
		note(r.Name(), r.Properties)
	}
	note("outputs", d.Outputs)
	return names
}
