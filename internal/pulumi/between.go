package pulumi

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/stackrun/stackrun/internal/change"
)

// Since returns the resources that have changed since an older state, for an operation
// that left no report. It has no properties, and its names are not masked.
func (s State) Since(older State) change.Diff {
	before, after := older.counted(), s.counted()
	diff := change.Diff{Resources: []change.Resource{}, Outputs: []change.Property{}}
	add := func(op change.Op, r apitype.ResourceV3) {
		diff.Resources = append(diff.Resources, change.Resource{URN: string(r.URN), Type: string(r.Type), Op: op, Retained: op == change.Delete && r.Custom && r.RetainOnDelete})
	}
	for urn, r := range after {
		old, existed := before[urn]
		switch {
		case !existed:
			add(change.Create, r)
		case old.ID != r.ID, !reflect.DeepEqual(old.Created, r.Created) && old.Created != nil:
			add(change.Replace, r)
		// Inputs alone prove nothing, as a secret may have been encrypted anew.
		case !reflect.DeepEqual(old.Modified, r.Modified) && !reflect.DeepEqual(old.Inputs, r.Inputs):
			add(change.Update, r)
		}
	}
	for urn, r := range before {
		if _, stays := after[urn]; !stays {
			add(change.Delete, r)
		}
	}
	diff.Sort()
	return diff
}

// counted returns the live resources of the kinds that a report counts, by URN.
func (s State) counted() map[string]apitype.ResourceV3 {
	live := map[string]apitype.ResourceV3{}
	for _, r := range s.deployment.Resources {
		if !isDefaultProvider(string(r.Type), string(r.URN)) && !r.Delete && !r.PendingReplacement && !r.External {
			live[string(r.URN)] = r
		}
	}
	return live
}
