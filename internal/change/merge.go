package change

import (
	"slices"
)

// Report is the counts of an operation with its diff.
type Report struct {
	Counts Counts
	Diff   Diff
}

// Then returns what two tries at one operation have changed together. A resource that
// both changed counts once, for what became of it.
func (first Report) Then(second Report) Report {
	resources, earlier := slices.Clone(first.Diff.Resources), map[string]int{}
	for i, r := range resources {
		earlier[r.URN] = i
	}
	// Each try counts as unchanged what only the other changed, if it came across it.
	firstSame, secondSame := first.Counts.Same-first.Counts.Options, second.Counts.Same-second.Counts.Options
	for _, r := range second.Diff.Resources {
		if i, both := earlier[r.URN]; both {
			resources[i] = resources[i].then(r)
			delete(earlier, r.URN)
			continue
		}
		resources = append(resources, r)
		if r.Op != Create {
			firstSame--
		}
	}
	for _, i := range earlier {
		if resources[i].Op != Delete {
			secondSame--
		}
	}
	total := Report{Counts: Counts{Same: max(firstSame, secondSame, 0)}, Diff: second.Diff}
	total.Diff.Resources = append([]Resource{}, slices.DeleteFunc(resources, func(r Resource) bool { return r.Op == Same })...)
	total.Diff.Outputs = append([]Property{}, mergeProperties(first.Diff.Outputs, second.Diff.Outputs)...)
	total.Diff.Findings = slices.Clone(second.Diff.Findings)
	for _, finding := range first.Diff.Findings {
		// A mandatory one has been dealt with, or the second try has it too.
		if !finding.Mandatory && !slices.Contains(total.Diff.Findings, finding) {
			total.Diff.Findings = append(total.Diff.Findings, finding)
		}
	}
	for _, r := range total.Diff.Resources {
		total.Counts.Add(r)
	}
	total.Diff.Sort()
	return total
}

// then returns the one change that has the effect of two. Its Op is Same if they cancel out.
func (r Resource) then(next Resource) Resource {
	switch {
	case r.Op == Replace && next.Op == Delete:
		// Both tries run one program, so this is the old half of the replacement.
		return r
	case r.Op == Create && next.Op == Delete:
		next.Op = Same
	case next.Op == Delete:
		return next
	case r.Op == Create:
		next.Op = Create
	case r.Op == Delete, r.Op == Replace, next.Op == Create:
		next.Op = Replace
	case next.Op == Options:
		next.Op = r.Op
	}
	if r.Effect() != "" {
		next.Retained, next.DeletedWith, next.DeleteFirst = r.Retained, r.DeletedWith, r.DeleteFirst
	}
	next.Properties, next.Options = mergeProperties(r.Properties, next.Properties), mergeProperties(r.Options, next.Options)
	return next
}

// mergeProperties gives each property its first old value and its last new one.
func mergeProperties(first, second []Property) []Property {
	merged := slices.Clone(first)
	for _, p := range second {
		i := slices.IndexFunc(merged, func(earlier Property) bool { return earlier.Path == p.Path })
		if i < 0 {
			merged = append(merged, p)
			continue
		}
		// Equal masks may hide different secrets, so only a value that came and went is dropped.
		switch old := merged[i].Old; {
		case old == nil && p.New == nil:
			merged = slices.Delete(merged, i, i+1)
		case old == nil:
			merged[i] = Property{Path: p.Path, Op: Create, New: p.New}
		case p.New == nil:
			merged[i] = Property{Path: p.Path, Op: Delete, Old: old}
		default:
			merged[i] = Property{Path: p.Path, Op: Update, Old: old, New: p.New}
		}
	}
	return merged
}
