package pulumi

import (
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackrun/stackrun/internal/change"
)

// listed returns the resources without the stack itself and its default providers.
// Everything hangs on those, so they say nothing.
func (s State) listed() []apitype.ResourceV3 {
	return slices.DeleteFunc(slices.Clone(s.deployment.Resources), func(r apitype.ResourceV3) bool {
		return r.Delete || isDefaultProvider(string(r.Type), string(r.URN)) || r.Type == resource.RootStackType
	})
}

// Graph returns the resources and what they depend on.
func (s State) Graph() []change.Node {
	nodes, places := []change.Node{}, map[resource.URN]int{}
	for _, r := range s.listed() {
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
