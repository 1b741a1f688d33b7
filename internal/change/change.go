// Package change describes what a Pulumi operation did or would do: how many
// resources, which ones, and which of their properties.
package change

import (
	"bytes"
	"cmp"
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
	// Options: only the resource's options change, which Pulumi counts as no change.
	Options Op = "options"
	Same    Op = "same"
)

// What restoring a state does to resources, none of which it touches. They are not counted.
const (
	// Orphan: the resource stays in the cloud and leaves the state.
	Orphan Op = "orphan"
	// Track: the resource returns to the state, whether or not it still exists.
	Track Op = "track"
)

var severity = []Op{Delete, Replace, Update, Create, Options, Same, Orphan, Track}

// Counts are the resources by operation. The stack's own root resource is
// counted, as it is in Pulumi's summary.
type Counts struct {
	Create  int `json:"create"`
	Update  int `json:"update"`
	Replace int `json:"replace"`
	Delete  int `json:"delete"`
	Same    int `json:"same"`

	Retained int `json:"retained,omitempty" doc:"How many of the deleted ones stay in the cloud."`
	Options  int `json:"options,omitempty" doc:"How many of the same ones change their options."`
	Root     Op  `json:"root,omitempty" enum:"create,delete" doc:"The count that includes the stack's own root resource, unless that is same."`
}

// Resources returns the counts without the stack's root resource, which nobody's program declares.
// They are the ones for people.
func (c Counts) Resources() Counts {
	count := map[Op]*int{Create: &c.Create, Delete: &c.Delete, "": &c.Same}[c.Root]
	if count != nil && *count > 0 {
		*count--
	}
	c.Root = Same
	return c
}

// Add counts one resource.
func (c *Counts) Add(r Resource) {
	if r.IsRoot() && (r.Op == Create || r.Op == Delete) {
		c.Root = r.Op
	}
	switch r.Op {
	case Create:
		c.Create++
	case Update:
		c.Update++
	case Replace:
		c.Replace++
	case Delete:
		c.Delete++
		if r.Retained {
			c.Retained++
		}
	case Options:
		c.Same++
		c.Options++
	case Same:
		c.Same++
	default:
	}
}

// Only returns the counts with every resource unchanged that is not in a diff.
func (c Counts) Only(d Diff) Counts {
	only := Counts{Same: c.Create + c.Update + c.Replace + c.Delete + c.Same - len(d.Resources)}
	for _, r := range d.Resources {
		only.Add(r)
	}
	return only
}

// String lists those of [Counts.Resources] that are not zero, as in "1 delete, 2 create".
func (c Counts) String() string {
	c = c.Resources()
	var parts []string
	for i, n := range []int{c.Delete, c.Replace, c.Update, c.Create} {
		if n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, severity[i]))
		}
	}
	if c.Retained > 0 && len(parts) > 0 {
		parts[0] += fmt.Sprintf(" (%d retained)", c.Retained)
	}
	if c.Options > 0 {
		parts = append(parts, fmt.Sprintf("%d with changed options", c.Options))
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
	// RealPath is set if a secret is masked in Path. It never leaves the runner.
	RealPath string `json:"-"`
	// RealOld is set if Old is hidden, which must not make two plans differ. It stays there too.
	RealOld json.RawMessage `json:"-"`
}

// Resource is a change of one resource.
type Resource struct {
	URN        string     `json:"urn"`
	Type       string     `json:"type"`
	Op         Op         `json:"op"`
	Properties []Property `json:"properties,omitempty"`
	Options    []Property `json:"options,omitempty" doc:"The resource options that change, such as protect."`
	// These say what the options make of a delete, or of the old half of a replacement.
	Retained    bool   `json:"retained,omitempty" doc:"True if it only leaves the state, and stays in the cloud."`
	DeletedWith string `json:"deletedWith,omitempty" doc:"The URN of the resource whose deletion is left to take this one with it."`
	DeleteFirst bool   `json:"deleteFirst,omitempty" doc:"True if it is deleted before its replacement is created."`
	Trail       *Trail `json:"cloudTrail,omitempty" doc:"Who has changed it, if it is an AWS resource that has drifted."`
	// RealURN is set if a secret is masked in URN. It never leaves the runner.
	RealURN string `json:"-"`
	// Digested, if it is set, stands for Properties in [Diff.Digest]. It is the same changes with
	// each list whole, so that how they are shown has no bearing on a stored approval.
	Digested *[]Property `json:"-"`
}

// Unmasked returns the resource under its real names, which are what rules have to judge.
// Its values stay masked.
func (r Resource) Unmasked() Resource {
	r.URN, r.Properties = cmp.Or(r.RealURN, r.URN), unmasked(r.Properties)
	return r
}

func unmasked(properties []Property) []Property {
	properties = slices.Clone(properties)
	for i, p := range properties {
		properties[i].Path = cmp.Or(p.RealPath, p.Path)
	}
	return properties
}

// IsRoot reports whether it is the resource that stands for the stack itself.
func (r Resource) IsRoot() bool { return r.Type == "pulumi:pulumi:Stack" }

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
	Trimmed   bool       `json:"trimmed,omitempty" doc:"True if the resources' properties were too large to store, and are left out."`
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

// Mandatory returns the first finding that stops the run.
func (d Diff) Mandatory() (Finding, bool) {
	if i := slices.IndexFunc(d.Findings, func(f Finding) bool { return f.Mandatory }); i >= 0 {
		return d.Findings[i], true
	}
	return Finding{}, false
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

// Unguarded returns the resources that lose an option which keeps them from being deleted.
func (d Diff) Unguarded() []Resource {
	lifts := func(option Property) bool {
		return (option.Path == "protect" || option.Path == "retainOnDelete") && string(option.Old) == "true"
	}
	return slices.DeleteFunc(slices.Clone(d.Resources), func(r Resource) bool { return !slices.ContainsFunc(r.Options, lifts) })
}

// Unmasked returns the diff under its real names; see [Resource.Unmasked].
func (d Diff) Unmasked() Diff {
	d.Resources, d.Outputs = slices.Clone(d.Resources), unmasked(d.Outputs)
	for i, r := range d.Resources {
		d.Resources[i] = r.Unmasked()
	}
	return d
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
