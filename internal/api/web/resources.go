package web

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/api/web/layout"
	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/inventory"
)

// nearResources is how many are drawn around one of a large stack.
const nearResources = 25

func resourceLink(stack, urn string) string { return link("/resources", "stack", stack, "urn", urn) }

func resourceGraph(stack string, resources []change.Node) (g graph) {
	for _, r := range resources {
		g.nodes = append(g.nodes, node{label: r.Name(), detail: inventory.ShortType(r.Type), title: r.Name() + " (" + r.Type + ")", link: resourceLink(stack, r.URN)})
	}
	for i, r := range resources {
		if r.Parent != nil && !slices.Contains(r.Needs, *r.Parent) {
			g.join(*r.Parent, i, true)
		}
		for _, needed := range r.Needs {
			g.join(needed, i, false)
		}
	}
	return g
}

// overview draws all of a small stack, and a large one by the types of its resources.
func overview(stack string, resources []change.Node) (graph, string) {
	whole := resourceGraph(stack, resources)
	if len(resources) <= maxNodes {
		return whole, "An arrow leads to what depends on a resource, and a dashed one to its child."
	}
	counts := map[string]int{}
	for _, r := range resources {
		counts[r.Type]++
	}
	types := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	caption := fmt.Sprintf("The %d resources are drawn by type. Choose a type, and then a resource, to see what that is joined to.", len(resources))
	if len(types) > maxNodes {
		caption += fmt.Sprintf(" The %d rarest types are left out.", len(types)-maxNodes)
		types = types[:maxNodes]
	}
	var g graph
	for _, t := range types {
		g.nodes = append(g.nodes, node{label: inventory.ShortType(t), detail: count(counts[t], "resource"), title: t, link: link("/resources", "stack", stack, "type", t) + "#list"})
	}
	joined := map[layout.Edge]bool{}
	for _, e := range whole.edges {
		between := layout.Edge{From: slices.Index(types, resources[e.From].Type), To: slices.Index(types, resources[e.To].Type)}
		if !joined[between] {
			joined[between] = true
			g.join(between.From, between.To, e.dashed)
		}
	}
	return g, caption
}

// resourceList is the page of a stack's resources.
type resourceList struct {
	stack   string
	total   int
	graph   graph
	caption string
	chosen  *change.Node
	shown   []change.Node
	pager   pager
}

func resourcesPage(v *visit) error {
	list := resourceList{stack: v.query("stack")}
	resources, err := get[[]change.Node](v, "/resources", "stack", list.stack)
	if err != nil {
		return err
	}
	list.total = len(resources)
	if i := slices.IndexFunc(resources, func(r change.Node) bool { return r.URN == v.query("urn") }); i >= 0 {
		whole := resourceGraph(list.stack, resources)
		list.chosen = &resources[i]
		list.graph = whole.around(i, nearResources)
		list.caption = fmt.Sprintf("It is joined directly to %s. The %d nearest at most are drawn.", count(len(whole.neighbours()[i]), "resource"), nearResources-1)
	} else {
		list.graph, list.caption = overview(list.stack, resources)
	}
	search, kind := v.query("q"), v.query("type")
	list.shown, list.pager = numbered(v, slices.DeleteFunc(slices.Clone(resources), func(r change.Node) bool {
		return cmp.Or(kind, r.Type) != r.Type || !matches(search, r.Name(), r.Type, r.ID)
	}), 50)
	return v.show(resourcesView(v, list))
}
