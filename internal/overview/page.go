package overview

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// PageSize is the most stacks on a page.
const PageSize = 50

// Entry is a stack's summary, with what only the moment can tell.
type Entry struct {
	Name string
	*Summary
	Frozen bool
	// Stale are the secrets of which it has an old version. Unchecked is true if there may be more.
	Stale     []string
	Unchecked bool
}

// filter is a choice of stacks. The one without a name takes all.
type filter struct {
	name  string
	takes func(Entry) bool
}

func inState(states ...string) func(Entry) bool {
	return func(e Entry) bool {
		return e.States != "" && slices.ContainsFunc(strings.Fields(e.States), func(state string) bool { return slices.Contains(states, state) })
	}
}

var filters = []filter{
	{"", func(Entry) bool { return true }},
	{"person", func(e Entry) bool { return e.Need != "" }},
	{"approval", inState(string(lifecycle.AwaitingApproval))},
	{"failed", inState(string(lifecycle.Failed), string(lifecycle.Crashed))},
	{"stopped", inState(string(lifecycle.Rejected), string(lifecycle.Cancelled))},
	{"drifted", inState(string(lifecycle.HealthDrifted))},
	{"paused", inState(string(lifecycle.HealthPaused), protocol.Pinned)},
	{"frozen", func(e Entry) bool { return e.Frozen }},
	{protocol.StaleFilter, func(e Entry) bool { return len(e.Stale) > 0 }},
	{"busy", func(e Entry) bool { return e.Run != "" && e.Run != lifecycle.AwaitingApproval }},
}

func filterNamed(name string) filter {
	return filters[max(0, slices.IndexFunc(filters, func(f filter) bool { return f.name == name }))]
}

// Count returns how many stacks each filter takes.
func Count(entries []Entry) []protocol.FilterCount {
	counts := make([]protocol.FilterCount, len(filters))
	for i, f := range filters {
		counts[i].Filter = f.name
		for _, e := range entries {
			if f.takes(e) {
				counts[i].Stacks++
			} else if e.Unchecked && f.name == protocol.StaleFilter {
				counts[i].Unchecked++
			}
		}
	}
	return counts
}

// ByUrgency returns the names of the stacks that a filter takes, in pages, the most pressing first.
func ByUrgency(entries []Entry, filter string) [][]string {
	f, ranks := filterNamed(filter), make([][]string, len(protocol.Needs)+2)
	for _, e := range entries {
		if f.takes(e) {
			ranks[e.urgency()] = append(ranks[e.urgency()], e.Name)
		}
	}
	for _, names := range ranks {
		slices.Sort(names)
	}
	return slices.Collect(slices.Chunk(slices.Concat(ranks...), PageSize))
}

// ByProject is [ByUrgency] for all the stacks of each project in which a filter takes one.
// The projects go by name, and only one that is larger than a page is divided.
func ByProject(entries []Entry, filter string) (pages [][]string) {
	f, taken := filterNamed(filter), map[string]bool{}
	for _, e := range entries {
		if f.takes(e) {
			taken[Project(e.Name)] = true
		}
	}
	type placed struct{ project, name string }
	var stacks []placed
	for _, e := range entries {
		if project := Project(e.Name); taken[project] {
			stacks = append(stacks, placed{project, e.Name})
		}
	}
	slices.SortFunc(stacks, func(a, b placed) int {
		return cmp.Or(strings.Compare(a.project, b.project), strings.Compare(a.name, b.name))
	})
	for len(stacks) > 0 {
		end := min(len(stacks), PageSize)
		if end < len(stacks) && stacks[0].project != stacks[end].project {
			end = slices.IndexFunc(stacks, func(s placed) bool { return s.project == stacks[end].project })
		}
		page := make([]string, end)
		for i := range page {
			page[i] = stacks[i].name
		}
		pages, stacks = append(pages, page), stacks[end:]
	}
	return pages
}
