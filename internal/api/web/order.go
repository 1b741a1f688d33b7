package web

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/stackrun/stackrun/internal/protocol"
)

// order is the page with the graph of stacks, which has a drawing for each group that is joined.
type order struct {
	groups []group
	pager  pager
	alone  int
}

type group struct {
	graph   graph
	caption string
}

func stackGraph(stacks []protocol.Stack) (g graph, places map[string]int) {
	g.whole, places = true, map[string]int{}
	for i, s := range stacks {
		places[s.Name] = i
		states := make([]string, len(s.States))
		for n, state := range s.States {
			states[n] = words(state)
		}
		g.nodes = append(g.nodes, node{label: s.Name, detail: protocol.SpellStates(states, s.HeldBy), title: s.Name, link: stackLink(s.Name), tone: toneOf(s.States[0])})
	}
	for _, s := range stacks {
		if holder, seen := places[s.HeldBy]; seen {
			g.nodes[holder].holds = true
		}
	}
	place := func(name string) int {
		if _, known := places[name]; !known {
			places[name] = len(g.nodes)
			g.nodes = append(g.nodes, node{label: name, detail: "unknown, or not yours to see", title: name})
		}
		return places[name]
	}
	for i, s := range stacks {
		for _, upstream := range s.DependsOn {
			g.join(place(upstream), i, false)
		}
		if s.PromoteFrom != "" {
			g.join(place(s.PromoteFrom), i, true)
		}
	}
	return g, places
}

// drawn returns the first of some nodes that fit in a drawing, and whichever of the others hold a stack.
func (g graph) drawn(members []int) []int {
	holders := slices.DeleteFunc(slices.Clone(members), func(n int) bool { return !g.nodes[n].holds })
	others := slices.DeleteFunc(slices.Clone(members), func(n int) bool { return g.nodes[n].holds })
	return append(holders, others[:min(len(others), max(1, maxNodes-len(holders)))]...)
}

func graphPage(v *visit) error {
	stacks, err := get[[]protocol.Stack](v, "/stacks")
	if err != nil {
		return err
	}
	whole, places := stackGraph(stacks)
	near := whole.neighbours()
	var page order
	var starts []int
	if name := v.query("stack"); name != "" {
		chosen, known := places[name]
		if !known {
			return problem(http.StatusNotFound, fmt.Sprintf("there is no stack %q", name))
		}
		starts = []int{chosen}
		whole.nodes[chosen].chosen = true
	} else {
		starts, page.alone = groupsOf(near)
	}
	starts, page.pager = numbered(v, starts, 10)
	for _, start := range starts {
		members := reach(near, start, len(near))
		drawn := whole.drawn(members)
		g := group{graph: whole.only(drawn)}
		if len(members) > len(drawn) {
			g.caption = fmt.Sprintf("Of these %d stacks, %d are drawn: any that holds another, and those nearest to %s. Each stack's page leads to the part around it.",
				len(members), len(drawn), whole.nodes[start].label)
		}
		page.groups = append(page.groups, g)
	}
	return v.show(orderView(v, page))
}

// groupsOf returns the best joined node of each group, and counts the nodes that are in none.
func groupsOf(near [][]int) (starts []int, alone int) {
	seen := make([]bool, len(near))
	for n := range near {
		if len(near[n]) == 0 {
			alone++
		} else if !seen[n] {
			members := reach(near, n, len(near))
			for _, member := range members {
				seen[member] = true
			}
			starts = append(starts, slices.MaxFunc(members, func(a, b int) int { return len(near[a]) - len(near[b]) }))
		}
	}
	return starts, alone
}
