package pulumi

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// State is a stack's state, with its secrets encrypted. The zero value is that of
// a stack which has just been created.
type State struct {
	// Exported is in the form that `pulumi stack export` prints.
	Exported   []byte
	deployment apitype.DeploymentV3
}

// ParseState reads an exported state.
func ParseState(exported []byte) (State, error) {
	var checkpoint struct{ Deployment apitype.DeploymentV3 }
	if err := json.Unmarshal(exported, &checkpoint); err != nil {
		return State{}, fmt.Errorf("reading the exported state: %w", err)
	}
	return State{exported, checkpoint.Deployment}, nil
}

// State reads the stack's state.
func (w *Workspace) State(ctx context.Context) (State, error) {
	if state, err := ParseState(w.readCheckpoint(ctx)); err == nil {
		return state, nil
	}
	exported, err := w.cli(ctx, nil, "stack", "export", "--stack", w.options.Stack)
	if err != nil {
		return State{}, err
	}
	return ParseState([]byte(exported))
}

// Import replaces the stack's state. Pulumi drops its pending operations.
func (w *Workspace) Import(ctx context.Context, exported []byte) error {
	_, err := w.cli(ctx, bytes.NewReader(exported), "stack", "import", "--stack", w.options.Stack)
	return err
}

// real returns the resources that exist in a cloud.
func (s State) real() []apitype.ResourceV3 {
	return slices.DeleteFunc(slices.Clone(s.deployment.Resources), func(r apitype.ResourceV3) bool {
		return !r.Custom || strings.HasPrefix(string(r.Type), providerPrefix)
	})
}

// Project returns the project whose resources the state holds, or "" if it has none.
func (s State) Project() string {
	if len(s.deployment.Resources) == 0 {
		return ""
	}
	return string(s.deployment.Resources[0].URN.Project())
}

// Texts returns every string that the state holds in the clear, a line or more for each.
func (s State) Texts() []byte {
	var texts bytes.Buffer
	var add func(value any)
	add = func(value any) {
		switch v := value.(type) {
		case string:
			texts.WriteString(v + "\n")
		case float64:
			texts.WriteString(strconv.FormatFloat(v, 'f', -1, 64) + "\n")
		case []any:
			for _, item := range v {
				add(item)
			}
		case values:
			for key, member := range v {
				add(key)
				add(member)
			}
		}
	}
	for _, r := range s.deployment.Resources {
		add([]any{string(r.URN), string(r.ID), r.Inputs, r.Outputs})
	}
	return texts.Bytes()
}

// Written returns when Pulumi wrote the state.
func (s State) Written() time.Time { return s.deployment.Manifest.Time }

// Resources counts those that exist in a cloud.
func (s State) Resources() int { return len(s.real()) }

// Digest changes with the resources and pending operations, but not with the
// manifest, which every run rewrites.
func (s State) Digest() string {
	encoded, _ := json.Marshal(apitype.DeploymentV3{Resources: s.deployment.Resources, PendingOperations: s.deployment.PendingOperations})
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}

// Holds reports whether the state has the resource that a create made.
func (s State) Holds(create lifecycle.Create) bool {
	return slices.ContainsFunc(s.deployment.Resources, func(r apitype.ResourceV3) bool {
		return string(r.URN) == create.URN && !r.Delete && !r.PendingReplacement && (create.Replaces == "" || string(r.ID) != create.Replaces)
	})
}

// Has reports whether the resource with a URN has the given ID.
func (s State) Has(urn, id string) bool {
	i := s.live(urn)
	return i >= 0 && string(s.deployment.Resources[i].ID) == id && !s.deployment.Resources[i].PendingReplacement
}

// PendingCreates returns the creates that the state says began and never ended.
// A provider's or a component's is left out, as it makes nothing in a cloud.
func (s State) PendingCreates() []lifecycle.Create {
	var creates []lifecycle.Create
	for _, pending := range s.deployment.PendingOperations {
		r := pending.Resource
		if pending.Type == apitype.OperationTypeCreating && r.Custom && !strings.HasPrefix(string(r.Type), providerPrefix) {
			create := lifecycle.Create{URN: string(r.URN), Provider: r.Provider, Parent: string(r.Parent)}
			if i := s.live(create.URN); i >= 0 {
				create.Replaces = string(s.deployment.Resources[i].ID)
			}
			creates = append(creates, create)
		}
	}
	return creates
}

// live returns the index of the resource with a URN that is not on its way out, or -1.
func (s State) live(urn string) int {
	return slices.IndexFunc(s.deployment.Resources, func(r apitype.ResourceV3) bool { return string(r.URN) == urn && !r.Delete })
}

// Pending reports whether the state has any pending operation, and returns the URNs
// of the resources whose update or deletion was interrupted.
func (s State) Pending() (changing []string, found bool) {
	for _, pending := range s.deployment.PendingOperations {
		known := slices.ContainsFunc(s.deployment.Resources, func(r apitype.ResourceV3) bool { return r.URN == pending.Resource.URN })
		if pending.Type != apitype.OperationTypeCreating && known {
			changing = append(changing, string(pending.Resource.URN))
		}
	}
	return changing, len(s.deployment.PendingOperations) > 0
}

// With returns the exported state with the resources added whose IDs a person has
// given. Pulumi's own --import-pending-creates exits 0 and adopts nothing.
//
// The rest is carried over as raw JSON, so that what a newer Pulumi wrote survives.
func (s State) With(creates []lifecycle.Create) ([]byte, error) {
	type object = map[string]json.RawMessage
	var checkpoint, deployment object
	var resources []object
	err := json.Unmarshal(s.Exported, &checkpoint)
	if err == nil {
		err = json.Unmarshal(checkpoint["deployment"], &deployment)
	}
	if err == nil && deployment["resources"] != nil {
		err = json.Unmarshal(deployment["resources"], &resources)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the exported state: %w", err)
	}
	for _, create := range creates {
		// An earlier try may have added it, under the provider's own spelling of the ID.
		if create.ID == "" || s.Has(create.URN, create.ID) || s.Holds(create) {
			continue
		}
		var added object
		encoded, _ := json.Marshal(s.resourceOf(create))
		_ = json.Unmarshal(encoded, &added)
		switch old := s.live(create.URN); {
		case old < 0:
			resources = append(resources, added)
		case s.deployment.Resources[old].PendingReplacement:
			// The old one was deleted first, so only its place in the order is left.
			resources[old] = added
		default:
			// The next up deletes the old one, as the interrupted one would have.
			resources[old]["delete"] = json.RawMessage("true")
			resources = append(resources, added)
		}
	}
	deployment["resources"], _ = json.Marshal(resources)
	delete(deployment, "pending_operations")
	checkpoint["deployment"], _ = json.Marshal(deployment)
	return json.Marshal(checkpoint)
}

// resourceOf returns what the state should hold for a create. Where its provider
// died there is no pending operation to start from, and a refresh fills in the rest.
func (s State) resourceOf(create lifecycle.Create) apitype.ResourceV3 {
	urn := resource.URN(create.URN)
	r := apitype.ResourceV3{URN: urn, Custom: true, Type: urn.Type(), Provider: create.Provider, Parent: resource.URN(create.Parent)}
	for _, pending := range s.deployment.PendingOperations {
		if pending.Type == apitype.OperationTypeCreating && pending.Resource.URN == urn {
			r = pending.Resource
		}
	}
	r.ID = resource.ID(create.ID)
	return r
}

// Restoring returns what putting an older state in this one's place would do.
func (s State) Restoring(older State) change.Diff {
	diff := change.Diff{Resources: []change.Resource{}, Outputs: []change.Property{}}
	add := func(op change.Op, from, to State) {
		kept := map[string]bool{}
		for _, r := range to.real() {
			kept[string(r.URN)+" "+string(r.ID)] = true
		}
		for _, r := range from.real() {
			if !kept[string(r.URN)+" "+string(r.ID)] {
				id, _ := json.Marshal(r.ID)
				diff.Resources = append(diff.Resources, change.Resource{
					URN: string(r.URN), Type: string(r.Type), Op: op, Properties: []change.Property{{Path: "id", Op: op, Old: id}},
				})
			}
		}
	}
	add(change.Orphan, s, older)
	add(change.Track, older, s)
	diff.Sort()
	return diff
}
