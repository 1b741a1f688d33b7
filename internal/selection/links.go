package selection

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
)

// Elsewhere looks up a stack that the repository does not list, and returns what it
// depends on.
type Elsewhere func(name string) (dependsOn []string, exists bool)

// Link writes out in full the names by which a repository's stacks, given by name,
// refer to others. It returns what is wrong with them, with lines but no file.
func Link(stacks map[string]*config.Stack, elsewhere Elsewhere) config.Problems {
	l := linker{stacks: stacks, elsewhere: elsewhere, names: slices.Sorted(maps.Keys(stacks))}
	for _, name := range l.names {
		l.resolve(name, stacks[name])
	}
	l.findCycle()
	return l.problems
}

type linker struct {
	stacks    map[string]*config.Stack
	names     []string
	elsewhere Elsewhere
	problems  config.Problems
}

func (l *linker) fail(line int, format string, args ...any) {
	if p := (config.Problem{Line: line, Message: fmt.Sprintf(format, args...)}); !slices.Contains(l.problems, p) {
		l.problems = append(l.problems, p)
	}
}

// resolve expands the short forms, which let one entry stand for several stacks: a
// project's name under dependsOn, and a stack's under promoteFrom.
func (l *linker) resolve(own string, s *config.Stack) {
	var upstreams []string
	for _, name := range s.DependsOn {
		if _, exists := l.lookup(name); !exists && !strings.Contains(name, "/") {
			name += "/" + s.ShortName()
		}
		if _, exists := l.lookup(name); !exists {
			l.fail(s.DependsOnLine, "dependsOn names %s, which does not exist; did you mean %q? If it is in another repository, push that one first",
				name, l.nearest(name, own))
		}
		upstreams = append(upstreams, name)
	}
	s.DependsOn = slices.Compact(slices.Sorted(slices.Values(upstreams)))

	if s.PromoteFrom == "" || l.stacks[s.PromoteFrom] != nil {
		return
	}
	sibling := slices.IndexFunc(l.names, func(name string) bool {
		return l.stacks[name].Dir == s.Dir && l.stacks[name].ShortName() == s.PromoteFrom
	})
	if sibling < 0 {
		l.fail(s.PromoteFromLine, "promoteFrom names %s, which is not a stack of this repository; did you mean %q?", s.PromoteFrom, l.nearest(s.PromoteFrom, own))
		return
	}
	s.PromoteFrom = l.names[sibling]
}

func (l *linker) nearest(name, own string) string {
	if len(l.names) == 1 {
		return own
	}
	return config.Nearest(name, slices.DeleteFunc(slices.Clone(l.names), func(other string) bool { return other == own }))
}

// lookup returns the stacks that one waits for.
func (l *linker) lookup(name string) ([]string, bool) {
	s := l.stacks[name]
	if s == nil {
		return l.elsewhere(name)
	}
	if s.PromoteFrom == "" {
		return s.DependsOn, true
	}
	return append(slices.Clip(s.DependsOn), s.PromoteFrom), true
}

// findCycle reports the first cycle that passes through the repository.
func (l *linker) findCycle() {
	done := map[string]bool{}
	var visit func(path []string) []string
	visit = func(path []string) []string {
		name := path[len(path)-1]
		if first := slices.Index(path, name); first < len(path)-1 {
			return path[first:]
		}
		if done[name] {
			return nil
		}
		done[name] = true
		upstreams, _ := l.lookup(name)
		for _, upstream := range upstreams {
			if cycle := visit(append(slices.Clip(path), upstream)); cycle != nil {
				return cycle
			}
		}
		return nil
	}
	for _, name := range l.names {
		cycle := visit([]string{name})
		if i := slices.IndexFunc(cycle, func(name string) bool { return l.stacks[name] != nil }); i >= 0 {
			s := l.stacks[cycle[i]]
			line := s.DependsOnLine
			if s.PromoteFrom == cycle[i+1] {
				line = s.PromoteFromLine
			}
			l.fail(line, "these stacks would wait for each other: %s; remove one of the references", strings.Join(cycle, " -> "))
			return
		}
	}
}

// Depths returns for each linked stack how many of the repository's others come
// before it in its longest chain of dependencies and promotions.
func Depths(stacks map[string]*config.Stack) map[string]int {
	depths := map[string]int{}
	var depth func(name string) int
	depth = func(name string) int {
		if _, known := depths[name]; !known {
			depths[name] = 0
			for _, upstream := range append(slices.Clip(stacks[name].DependsOn), stacks[name].PromoteFrom) {
				if stacks[upstream] != nil {
					depths[name] = max(depths[name], depth(upstream)+1)
				}
			}
		}
		return depths[name]
	}
	for _, name := range slices.Sorted(maps.Keys(stacks)) {
		depth(name)
	}
	return depths
}
