package web

import (
	"slices"

	"github.com/stackrun/stackrun/internal/change"
)

// A page of a diff ends at either bound. With its markup and every byte escaped, it
// stays far below a function's response limit.
const (
	diffResources = 100
	diffBytes     = 300 << 10
	// rowBytes stands for the markup around a property.
	rowBytes    = 150
	maxFindings = 100
)

// diffPage is a part of a diff. The stack's outputs are its last entry.
type diffPage struct {
	entries []diffEntry
	pager   pager
	// found counts the entries that the search leaves, on all pages.
	found int
}

type diffEntry struct {
	change.Resource
	// more counts the properties that no page has room for.
	more int
}

// fit returns as much of a resource as a page can hold, and its weight.
func fit(r change.Resource) (e diffEntry, weight int) {
	r.Properties = r.Details()
	r.Options = nil
	e.Resource = r
	weight = len(r.URN) + len(r.Type)
	if r.Trail != nil {
		for _, line := range r.Trail.Lines() {
			weight += 2*rowBytes + len(line)
		}
	}
	for i, p := range r.Properties {
		more := rowBytes + len(p.Path) + len(p.Old) + len(p.New)
		if weight+more > diffBytes {
			e.Properties = r.Properties[:i]
			e.more = len(r.Properties) - i
			break
		}
		weight += more
	}
	return e, weight
}

// entriesOf returns a diff's resources, the most destructive first, and then its outputs.
func entriesOf(diff *change.Diff) []change.Resource {
	diff.Sort()
	if len(diff.Outputs) == 0 {
		return diff.Resources
	}
	return append(slices.Clip(diff.Resources), change.Resource{URN: "Stack outputs", Op: change.Update, Properties: diff.Outputs})
}

// isSought reports whether a change has each word of a search in its step, name, type, properties' paths or calls.
func isSought(r change.Resource, search string) bool {
	texts := []string{string(r.Op), r.Name(), r.Type}
	for _, p := range r.Details() {
		texts = append(texts, p.Path)
	}
	if r.Trail != nil {
		for _, call := range r.Trail.Calls {
			texts = append(texts, call.Action, call.Caller())
		}
	}
	return matches(search, texts...)
}

// searchable is the number of changes from which a diff has a search.
const searchable = 10

func pageOfDiff(v *visit, diff *change.Diff) (page diffPage) {
	all := entriesOf(diff)
	if search := v.query("q"); search != "" {
		all = slices.DeleteFunc(slices.Clone(all), func(r change.Resource) bool { return !isSought(r, search) })
	}
	page.found = len(all)
	// Where each page begins follows from the weights of those before it.
	starts, weight := []int{0}, 0
	for i, r := range all {
		_, w := fit(r)
		if begun := i - starts[len(starts)-1]; begun == diffResources || (begun > 0 && weight+w > diffBytes) {
			starts = append(starts, i)
			weight = 0
		}
		weight += w
	}
	shown, pager := pageOf(v, all, starts, "#changes")
	page.pager = pager
	for _, r := range shown {
		entry, _ := fit(r)
		page.entries = append(page.entries, entry)
	}
	return page
}

// findings returns the first of a diff's, those that stop a run before the others.
func findings(diff *change.Diff) (first []change.Finding) {
	for _, mandatory := range []bool{true, false} {
		for _, f := range diff.Findings {
			if f.Mandatory == mandatory && len(first) < maxFindings {
				first = append(first, f)
			}
		}
	}
	return first
}

// opClass keeps what a task wrote out of the names of classes.
func opClass(op change.Op) string {
	if slices.Contains([]change.Op{change.Create, change.Update, change.Replace, change.Delete}, op) {
		return string(op)
	}
	return "update"
}
