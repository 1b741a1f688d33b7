package pulumi

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/redact"
)

// shortestInName is the least length of a secret of the state that is masked in a resource's name.
// Only a generated one can have got there, and a shorter one is a word such as "postgres".
const shortestInName = 12

// maxInputSize is the longest text that is kept whole. It has room for any policy or user data.
const maxInputSize = 64 << 10

// bookkeeping are the keys that Pulumi and its providers add to a program's inputs.
var bookkeeping = strings.Fields(sig.Key + " __defaults __meta __internal __inputs __provider __createBeforeDelete")

// masking holds what has to be kept out of an inventory.
type masking struct {
	// urn masks as the run's diffs do, so that a resource is found in them.
	urn, name, value *redact.Redactor
	secrets          Secrets
}

func (s State) masking(run, config *redact.Redactor, secrets Secrets) masking {
	var long, longer []string
	for _, texts := range secrets {
		for _, text := range texts {
			if len(text) >= shortestSecret {
				long = append(long, text)
			}
			if len(text) >= shortestInName {
				longer = append(longer, text)
			}
		}
	}
	texts := s.Texts()
	run, config = run.Within(texts), config.Within(texts)
	return masking{run, config.With(redact.New(longer...).Within(texts)), run.With(config).With(redact.New(long...).Within(texts)), secrets}
}

// of returns the redactor of one resource's values.
func (m masking) of(r apitype.ResourceV3) *redact.Redactor {
	short := slices.DeleteFunc(slices.Clone(m.secrets[r.URN]), func(text string) bool { return len(text) >= shortestSecret })
	if len(short) == 0 {
		return m.value
	}
	return m.value.With(redact.New(short...))
}

// Inventory lists the state's resources, and masks the secrets of the run, the config and the state.
func (s State) Inventory(run, config *redact.Redactor, secrets Secrets) (inventory.Inventory, inventory.Details) {
	m, listed := s.masking(run, config, secrets), s.listed()
	inv := inventory.Inventory{Resources: make([]inventory.Resource, len(listed))}
	details := inventory.Details{Inputs: map[string]json.RawMessage{}}
	places := s.places(m)
	for i, node := range s.Graph() {
		r, mask := listed[i], m.of(listed[i])
		name := node.Name()
		node.URN, node.ID = m.urn.String(strings.TrimSuffix(node.URN, name)+m.name.String(name)), mask.String(node.ID)
		entry := describe(r, mask)
		entry.Node = node
		entry.Claim = entry.ClaimAt(placeOf(r, mask, places[r.Provider]))
		inv.Resources[i] = entry
		if len(r.Inputs) > 0 {
			details.Inputs[node.URN], _ = json.Marshal(plainly(without(r.Inputs, "kubeconfig"), mask))
		}
	}
	details.Providers = s.providers(m)
	return inv, details
}

func textAt(object values, key string) string {
	text, _ := object[key].(string)
	return text
}

func describe(r apitype.ResourceV3, mask *redact.Redactor) inventory.Resource {
	metadata, _ := r.Outputs["metadata"].(values)
	shown := func(text string) string { return lifecycle.Clip(mask.String(text), 2048) }
	entry := inventory.Resource{Read: r.External}
	if inCloud(r) {
		entry.ARN, entry.CloudName = shown(textAt(r.Outputs, "arn")), shown(cmp.Or(textAt(r.Outputs, "name"), textAt(metadata, "name")))
	}
	for _, tags := range []any{r.Inputs["tags"], r.Inputs["labels"], r.Outputs["tagsAll"], r.Outputs["tags"], r.Outputs["labels"], metadata["labels"]} {
		for key, value := range pairsOf(tags) {
			if entry.Tags == nil {
				entry.Tags = map[string]string{}
			}
			if key = shown(key); entry.Tags[key] != redact.Mask {
				entry.Tags[key] = shown(value)
			}
		}
	}
	if r.Created != nil && r.Modified != nil {
		entry.Created, entry.Modified = *r.Created, *r.Modified
	}
	return entry
}

// pairsOf reads tags as an object, as a list of keys with values, or as a list of words.
func pairsOf(tags any) map[string]string {
	pairs := map[string]string{}
	switch v := readable(tags).(type) {
	case values:
		for key := range v {
			pairs[key] = textAt(v, key)
		}
	case []any:
		for _, item := range v {
			pair, _ := item.(values)
			word, _ := item.(string)
			if key := cmp.Or(textAt(pair, "key"), word); key != "" {
				pairs[key] = textAt(pair, "value")
			}
		}
	}
	return pairs
}

// credential matches the settings of a provider that say who it is, and not where.
var credential = regexp.MustCompile(`(?i)token|password|secret|credential|key$`)

// owners are the inputs that name what an AWS resource without an ARN belongs to.
var owners = strings.Fields("bucket function functionName logGroupName autoscalingGroupName layerName restApi apiId")

// places returns where each provider puts its resources, by the reference that those have to it.
func (s State) places(m masking) map[string]inventory.Place {
	places := map[string]inventory.Place{}
	for _, r := range s.deployment.Resources {
		if strings.HasPrefix(string(r.Type), providerPrefix) {
			inputs := without(r.Inputs, "version", "pluginDownloadURL")
			maps.DeleteFunc(inputs, func(key string, _ any) bool { return credential.MatchString(key) })
			settings, _ := json.Marshal(plainly(inputs, m.of(r)))
			places[string(r.URN)+"::"+string(r.ID)] = inventory.Place{Region: m.value.String(textAt(r.Inputs, "region")), Settings: string(settings)}
			continue
		}
		// No provider records its account. An ARN that is an input, or is only read, may be another's.
		account, region := inventory.AccountOf(m.of(r).String(textAt(r.Outputs, "arn")))
		if place := places[r.Provider]; !r.External && r.Inputs["arn"] == nil && r.Provider != "" {
			place.Account, place.Region = cmp.Or(place.Account, account), cmp.Or(place.Region, region)
			places[r.Provider] = place
		}
	}
	return places
}

func placeOf(r apitype.ResourceV3, mask *redact.Redactor, place inventory.Place) inventory.Place {
	metadata, _ := r.Outputs["metadata"].(values)
	place.UID, place.Region = textAt(metadata, "uid"), cmp.Or(textAt(r.Outputs, "region"), place.Region)
	if r.Inputs["arn"] == nil {
		place.Owner = mask.String(textAt(r.Outputs, "arn"))
	}
	if account, region := inventory.AccountOf(place.Owner); account != "" {
		place.Account, place.Region = account, region
	}
	for _, key := range owners {
		owner, _ := plainly(r.Inputs[key], mask).(string)
		place.Owner = cmp.Or(place.Owner, owner)
	}
	return place
}

func (s State) providers(m masking) (all []inventory.Provider) {
	for _, r := range s.deployment.Resources {
		pkg, isProvider := strings.CutPrefix(string(r.Type), providerPrefix)
		if !isProvider || r.Delete || pkg == "pulumi" {
			continue
		}
		provider := inventory.Provider{Package: pkg, Version: textAt(r.Inputs, "version")}
		if !isDefaultProvider(string(r.Type), string(r.URN)) {
			provider.Name = m.value.String(change.Resource{URN: string(r.URN)}.Name())
		}
		if !slices.Contains(all, provider) {
			all = append(all, provider)
		}
	}
	return all
}

// plainly returns a value as people may see it, with an asset as its hash and long texts cut.
func plainly(value any, mask *redact.Redactor) any {
	switch v := value.(type) {
	case string:
		if isSecretsCopy(v) {
			return redact.Mask
		}
		text := mask.String(v)
		if len(text) <= maxInputSize {
			return text
		} else if strings.Contains(text, redact.Mask) {
			// Or two texts would look the same that differ in a secret beyond the cut.
			return cut(text) + " " + redact.Mask
		}
		return cut(text)
	case float64:
		if text := textsOf(v, 1)[0]; mask.String(text) != text {
			return redact.Mask
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = plainly(item, mask)
		}
		return list
	case values:
		return plainObject(v, mask)
	}
	return value
}

func plainObject(v values, mask *redact.Redactor) any {
	switch v[sig.Key] {
	case sig.Secret:
		return redact.Mask
	case sig.AssetSig, sig.ArchiveSig:
		// A secret could be guessed from the hash.
		if slices.ContainsFunc(textsOf(v, 1), func(text string) bool { return mask.String(text) != text }) {
			return redact.Mask
		}
		return fmt.Sprintf("asset %.12s", textAt(v, "hash"))
	}
	object := values{}
	for key, member := range v {
		if !slices.Contains(bookkeeping, key) {
			object[mask.String(key)] = plainly(member, mask)
		}
	}
	return object
}
