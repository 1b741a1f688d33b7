package pulumi

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// lastApplied is the annotation in which `kubectl apply` keeps all that it sent, in the clear.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// isKubernetesObject is false for a Helm release, which only stands for some.
func isKubernetesObject(kind string) bool {
	return strings.HasPrefix(kind, "kubernetes:") && !strings.HasPrefix(kind, "kubernetes:helm.sh/")
}

// liveFields returns the part of an object in which a refresh's differences are drift. Controllers
// write to the rest all the time, and no up would undo that.
func liveFields(state *apitype.StepEventStateMetadata) values {
	if state == nil || !state.External {
		// The provider reads back the fields that the program sets.
		return inputsOf(state)
	}
	// The program only reads this one, and so sets none.
	object := without(state.Outputs, "status")
	metadata := without(object["metadata"], "managedFields", "resourceVersion", "generation")
	metadata["annotations"] = without(metadata["annotations"], lastApplied)
	object["metadata"] = metadata
	return object
}

func without(value any, keys ...string) values {
	object, _ := value.(values)
	rest := values{}
	maps.Copy(rest, object)
	for _, key := range keys {
		delete(rest, key)
	}
	return rest
}

// isSecretsCopy reports whether a value is the annotation that repeats a Secret.
func isSecretsCopy(value string) bool {
	return strings.HasPrefix(value, "{") && strings.Contains(value, `"kind":"Secret","metadata":`)
}

// noteExposed keeps the URN of a Secret whose outputs have that annotation. The provider does
// not mark it as secret, so Pulumi stores it in the clear.
func (r *recorder) noteExposed(step apitype.StepEventMetadata) {
	metadata, _ := outputsOf(step.New)["metadata"].(values)
	annotations, _ := metadata["annotations"].(values)
	if text, _ := annotations[lastApplied].(string); isSecretsCopy(text) && !slices.Contains(r.exposed, step.URN) {
		r.exposed = append(r.exposed, step.URN)
	}
}

// exposedNames returns the names of those Secrets.
func (r *recorder) exposedNames() (names []string) {
	for _, urn := range r.exposed {
		names = append(names, r.resource(urn, "", change.Same).Name())
	}
	return slices.Sorted(slices.Values(names))
}

// byName returns the items of two lists such as containers or env by their names. It reports false
// unless each item has its own, and those that stay keep their order.
func byName(before, after any) (was, is values, ok bool) {
	index := func(value any) (items values, names []string) {
		list, _ := value.([]any)
		items = values{}
		for _, item := range list {
			object, _ := item.(values)
			name, _ := object["name"].(string)
			if name == "" || name == unknownValue || items[name] != nil {
				return nil, nil
			}
			items[name], names = item, append(names, name)
		}
		return items, names
	}
	was, oldNames := index(before)
	is, newNames := index(after)
	oldNames = slices.DeleteFunc(oldNames, func(name string) bool { return is[name] == nil })
	newNames = slices.DeleteFunc(newNames, func(name string) bool { return was[name] == nil })
	return was, is, len(oldNames) > 0 && slices.Equal(oldNames, newNames)
}

// unreachable holds the resources of which the provider has said that it cannot reach their cluster,
// with its first words on each. Its deleteUnreachable and skipUpdateUnreachable let it go on after that.
type unreachable map[string]string

func (u unreachable) hear(d apitype.DiagnosticEvent) {
	_, known := u[d.URN]
	said := strings.Contains(d.Message, "configured Kubernetes cluster is unreachable") || strings.Contains(d.Message, "Cluster is unreachable but")
	if said && !known && d.Severity == "warning" {
		u[d.URN] = strings.TrimSpace(d.Message)
	}
}

// unreached says what an operation has done without a cluster, or returns "".
func (r *recorder) unreached() string {
	if len(r.unreachable) == 0 {
		return ""
	}
	first := slices.Min(slices.Collect(maps.Keys(r.unreachable)))
	return r.redactor.String(fmt.Sprintf("the provider could not reach the cluster of %s, such as %s: %s",
		lifecycle.Count(len(r.unreachable), "resource"), change.Resource{URN: first}.Name(), r.unreachable[first]))
}

// checkReached fails a look for drift that has not seen the cluster. It would report none, or
// that everything is gone. A refresh may drop a deleted cluster's resources, if the stack allows that.
func (r *recorder) checkReached(writes bool) error {
	for urn := range r.unreachable {
		if r.refreshing && (!writes || r.resources[urn].Op != change.Delete) {
			return errors.New("it is unknown whether anything has drifted, as " + r.unreached())
		}
	}
	return nil
}
