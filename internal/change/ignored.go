package change

import (
	"slices"
	"strings"
)

// Undoing names the drift that some patterns ignore, and that a plan would put back all the same.
// The diff is a refresh's, with nothing left out.
func (d Diff) Undoing(plan Diff, patterns []string) (names []string) {
	reported, planned := map[string]Resource{}, map[string]Resource{}
	for _, r := range d.Ignoring(patterns).Resources {
		reported[r.Unmasked().URN] = r
	}
	for _, r := range plan.Unmasked().Resources {
		planned[r.URN] = r
	}
	for _, r := range d.Resources {
		unmasked := r.Unmasked()
		step, changes := planned[unmasked.URN]
		if !changes || step.Op == Options {
			continue
		}
		// A plan has the paths of inputs, and drift those of outputs, which need not be the same.
		// So a change is harmless only to a resource that has other drift to account for it.
		others, hasOthers := reported[unmasked.URN]
		whole := !hasOthers || step.Op != Update || len(step.Properties) == 0
		for i, p := range unmasked.Properties {
			ignored := !slices.ContainsFunc(others.Unmasked().Properties, func(other Property) bool { return other.Path == p.Path })
			if ignored && (whole || slices.ContainsFunc(step.Properties, p.overlaps)) {
				names = append(names, r.Name()+"."+r.Properties[i].Path)
			}
		}
	}
	return names
}

// overlaps reports whether two properties are the same, or one is a part of the other.
func (p Property) overlaps(other Property) bool {
	within := func(inner, outer string) bool {
		return strings.HasPrefix(inner, outer+".") || strings.HasPrefix(inner, outer+"[")
	}
	return p.Path == other.Path || within(p.Path, other.Path) || within(other.Path, p.Path)
}
