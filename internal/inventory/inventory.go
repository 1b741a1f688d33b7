// Package inventory is what stackrun keeps of a stack's state, so that it can answer questions
// without opening one: a short entry for each resource, and apart from those the details that
// only a comparison reads. It owns their stored form. Whoever fills them masks the secrets.
package inventory

import (
	"encoding/json"
	"time"

	"github.com/stackrun/stackrun/internal/change"
)

// Inventory is a stack's resources, in the order of its state.
type Inventory struct {
	// Partial is true if they lack their tags and their names in the cloud.
	Partial   bool
	Resources []Resource
}

// Resource is what a resource can be found by.
type Resource struct {
	change.Node
	CloudName string            `json:"cloudName,omitempty"`
	ARN       string            `json:"arn,omitempty"`
	Tags      map[string]string `json:"tags,omitempty"`
	// Read is true if the program only looks it up.
	Read bool `json:"read,omitempty"`
	// Created and Modified are as Pulumi has stamped them.
	Created  time.Time `json:"created,omitzero"`
	Modified time.Time `json:"modified,omitzero"`
	// Claim is the same in each stack that manages this very thing, or 0 if that cannot be told.
	Claim uint64 `json:"claim,omitempty"`
}

// Of returns the inventory of resources of which only the graph is known.
func Of(nodes []change.Node) Inventory {
	resources := make([]Resource, len(nodes))
	for i, node := range nodes {
		resources[i].Node = node
	}
	return Inventory{Partial: true, Resources: resources}
}

// Nodes returns the graph alone.
func (inv Inventory) Nodes() []change.Node {
	nodes := make([]change.Node, len(inv.Resources))
	for i, r := range inv.Resources {
		nodes[i] = r.Node
	}
	return nodes
}

// Details are what two stacks are compared by.
type Details struct {
	// Config holds the values by their full keys, and under "environment" the ESC environments.
	// It is nil if it is not known.
	Config    map[string]json.RawMessage `json:"config"`
	Providers []Provider                 `json:"providers"`
	// Inputs holds an object for each URN. It is nil if they were too large, or could not be masked.
	Inputs map[string]json.RawMessage `json:"inputs"`
}

// Provider is one that a stack's state has. A default provider has no name.
type Provider struct {
	Package string `json:"package"`
	Name    string `json:"name,omitempty"`
	Version string `json:"version,omitempty"`
}
