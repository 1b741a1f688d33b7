package pulumi

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/redact"
)

// values is how the SDK holds a resource's properties: as decoded JSON.
type values = map[string]any

const (
	// unknownValue stands in events for what a preview cannot know yet.
	unknownValue = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
	maxValueSize = 2000
)

func inputsOf(state *apitype.StepEventStateMetadata) values {
	if state == nil {
		return nil
	}
	return state.Inputs
}

func outputsOf(state *apitype.StepEventStateMetadata) values {
	if state == nil {
		return nil
	}
	return state.Outputs
}

// lists is how two lists are compared.
type lists bool

const (
	asWhole    lists = false
	itemByItem lists = true
)

// describe gives a resource the properties that a step changes.
func (r *recorder) describe(changed *change.Resource, step apitype.StepEventMetadata) {
	side, way := inputsOf, lists(isKubernetesObject(step.Type))
	if r.refreshing && way == itemByItem {
		side = liveFields
	} else if r.refreshing {
		side = outputsOf
	}
	before, after := side(step.Old), side(step.New)
	changed.Properties = r.properties(before, after, step.Diffs, way)
	if secrets := r.changedSecrets(before, after, step.DetailedDiff, changed.Properties); len(secrets) > 0 || way == itemByItem {
		changed.Properties, changed.Digested = append(changed.Properties, secrets...), new(r.properties(before, after, step.Diffs, asWhole))
	}
	if r.refreshing && way == itemByItem && step.Old != nil && step.Old.External && len(changed.Properties) == 0 {
		// Pulumi counts any difference in a resource that is only read.
		changed.Op = change.Same
	}
}

// changedSecrets returns the secrets that differ and are not among those found. Events have the
// same mask for all, so only the provider's own list of paths tells.
func (r *recorder) changedSecrets(before, after values, reported map[string]apitype.PropertyDiff, found []change.Property) (secrets []change.Property) {
	for _, text := range slices.Sorted(maps.Keys(reported)) {
		steps, _ := resource.ParsePropertyPath(text)
		var was, is any = before, after
		var names []string
		// The keys inside a secret are a part of it.
		for _, step := range steps {
			name, isKey := step.(string)
			oldObject, wasObject := was.(values)
			newObject, isObject := is.(values)
			if !isKey || !wasObject || !isObject || isSecret(was) || isSecret(is) {
				break
			}
			was, is, names = oldObject[name], newObject[name], append(names, name)
		}
		path := strings.Join(names, ".")
		shown := slices.ContainsFunc(slices.Concat(found, secrets), func(p change.Property) bool {
			other := cmp.Or(p.RealPath, p.Path)
			return other == path || strings.HasPrefix(path, other+".")
		})
		if !shown && isSecret(was) && isSecret(is) {
			secrets = append(secrets, r.updated(path, was, is))
		}
	}
	return secrets
}

// properties lists what differs between two sets of values. changed names the
// properties that the provider says differ, even if they are secrets.
func (r *recorder) properties(before, after values, changed []string, way lists) []change.Property {
	var found []change.Property
	for _, key := range keys(before, after) {
		if strings.HasPrefix(key, "__") {
			continue
		}
		differences := r.compare(key, before[key], after[key], way)
		if len(differences) == 0 && slices.Contains(changed, key) {
			differences = []change.Property{r.updated(key, before[key], after[key])}
		}
		found = append(found, differences...)
	}
	for i, p := range found {
		// What a secret takes the place of is likely to be an older one, which is not known here.
		if p.Old != nil && bytes.Contains(p.New, []byte(redact.Mask)) {
			found[i].Old = json.RawMessage(strconv.Quote(redact.Mask))
		} else if p.Old != nil && r.hideOld {
			found[i].Old, found[i].RealOld = json.RawMessage(`"[hidden]"`), p.Old
		}
	}
	return found
}

func keys(before, after values) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after)))))
}

func (r *recorder) compare(path string, before, after any, way lists) []change.Property {
	oldObject, wasObject := before.(values)
	newObject, isObject := after.(values)
	if wasObject && isObject && oldObject[sig.Key] == nil && newObject[sig.Key] == nil {
		var found []change.Property
		for _, key := range keys(oldObject, newObject) {
			if !strings.HasPrefix(key, "__") {
				found = append(found, r.compare(path+"."+key, oldObject[key], newObject[key], way)...)
			}
		}
		return found
	}
	if was, is, named := byName(before, after); named && way == itemByItem {
		var found []change.Property
		for _, name := range keys(was, is) {
			found = append(found, r.compare(path+"["+name+"]", was[name], is[name], way)...)
		}
		return found
	}
	oldJSON, _ := json.Marshal(before)
	newJSON, _ := json.Marshal(after)
	if bytes.Equal(oldJSON, newJSON) {
		return nil
	}
	p := r.updated(path, before, after)
	if before == nil {
		p.Op = change.Create
	} else if after == nil {
		p.Op = change.Delete
	}
	return []change.Property{p}
}

func (r *recorder) updated(path string, before, after any) change.Property {
	p := change.Property{Path: r.redactor.String(path), Op: change.Update, Old: r.show(before), New: r.show(after)}
	if p.Path != path {
		p.RealPath = path
	}
	return p
}

// show returns a value as people may see it.
func (r *recorder) show(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	encoded, _ := json.Marshal(readable(value))
	encoded = r.redactor.JSON(encoded)
	if len(encoded) > maxValueSize {
		text := string(encoded)
		if unquoted, err := strconv.Unquote(text); err == nil {
			text = unquoted
		}
		encoded, _ = json.Marshal(cut(text))
	}
	return encoded
}

// cut shortens a long text. The hash lets two differ in what is cut off.
func cut(text string) string {
	return fmt.Sprintf("%s (%d bytes, hash %.4X)", lifecycle.Clip(text, maxValueSize), len(text), sha256.Sum256([]byte(text)))
}

// readable replaces the engine's markers for secret and unknown values with words.
func readable(value any) any {
	switch v := value.(type) {
	case string:
		if v == unknownValue {
			return change.Unknown
		}
		if isSecretsCopy(v) {
			return redact.Mask
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = readable(item)
		}
		return list
	case values:
		if v[sig.Key] == sig.Secret {
			return redact.Mask
		}
		object := values{}
		for key, member := range v {
			if key != sig.Key && !strings.HasPrefix(key, "__") {
				object[key] = readable(member)
			}
		}
		return object
	}
	return value
}
