package workspace

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// Listed is a stack of a repository.
type Listed struct {
	Project selection.Project
	// Settings has dependsOn and promoteFrom written out in full.
	Settings config.Stack
}

// Dependency is a reference that a stack's dependsOn lacks.
type Dependency struct {
	Reference
	// From is the stack that makes the reference, and On the one that it has to wait for.
	From, On string
}

// Order returns what has to be added to the dependsOn of a repository's stacks, which are
// given by name, and why any other reference leads to nothing that can be added.
func (r *References) Order(stacks map[string]Listed) (missing []Dependency, doubts []config.Problem) {
	names, waits := map[string]string{}, map[string][]string{}
	sorted := slices.Sorted(maps.Keys(stacks))
	for _, name := range sorted {
		s := stacks[name]
		// Stacks on different backends cannot refer to each other.
		names[s.backend()+" "+s.Project.Name+"/"+s.Settings.ShortName()] = name
		waits[name] = slices.Clone(s.Settings.DependsOn)
	}
	for _, from := range sorted {
		for _, reference := range r.Of(stacks[from].Project, stacks[from].Settings) {
			on := names[stacks[from].backend()+" "+reference.Stack]
			doubt := ""
			switch {
			case reference.Stack == "":
				doubt = "the stack that this StackReference reads could not be worked out; add it to dependsOn yourself"
			case on == "":
				doubt = fmt.Sprintf("%s reads %s, which is no stack of this repository on its backend; if another repository deploys it, add it to dependsOn", from, reference.Stack)
			case on == from || slices.Contains(waits[from], on):
			case reaches(stacks, waits, on, from, map[string]bool{}):
				doubt = fmt.Sprintf("%s reads %s, which reads it in turn, so it does not wait for it; turn their dependsOn round if it should", from, on)
			case len(waits[from]) >= maxUpstreams:
				doubt = fmt.Sprintf("%s reads %s too, but dependsOn takes only %d stacks", from, on, maxUpstreams)
			default:
				waits[from] = append(waits[from], on)
				missing = append(missing, Dependency{reference, from, on})
			}
			if problem := (config.Problem{File: reference.File, Line: reference.Line, Message: doubt}); doubt != "" && !slices.Contains(doubts, problem) {
				doubts = append(doubts, problem)
			}
		}
	}
	return missing, doubts
}

// maxUpstreams is as many as stackrun.yaml takes under dependsOn.
const maxUpstreams = 20

func (s Listed) backend() string {
	return config.BackendPlace(cmp.Or(s.Settings.Backend, s.Project.Backend))
}

// reaches reports whether one stack waits for another, through any between them.
func reaches(stacks map[string]Listed, waits map[string][]string, from, to string, seen map[string]bool) bool {
	if from == to || seen[from] {
		return from == to
	}
	seen[from] = true
	return slices.ContainsFunc(append(slices.Clip(waits[from]), stacks[from].Settings.PromoteFrom), func(next string) bool {
		return reaches(stacks, waits, next, to, seen)
	})
}
