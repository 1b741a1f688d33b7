package pulumi

import (
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackrun/stackrun/internal/change"
)

// Graph returns the resources and what they depend on. The stack itself and its default
// providers are left out: everything hangs on them, so they say nothing.
func (s State) Graph() []change.Node {
	nodes, places := []change.Node{}, map[resource.URN]int{}
	for _, r := range s.deployment.Resources {
		if r.Delete || isDefaultProvider(string(r.Type), string(r.URN)) || r.Type == resource.RootStackType {
			continue
		}
		node := change.Node{URN: string(r.URN), Type: string(r.Type), ID: string(r.ID), Component: !r.Custom, Protected: r.Protect}
		// A state lists each resource after all that it refers to.
		if parent, known := places[r.Parent]; known {
			node.Parent = &parent
		}
		for _, urn := range r.Dependencies {
			if needed, known := places[urn]; known {
				node.Needs = append(node.Needs, needed)
			}
		}
		places[r.URN] = len(nodes)
		nodes = append(nodes, node)
	}
	return nodes
}
