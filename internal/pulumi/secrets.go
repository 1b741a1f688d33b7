package pulumi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/redact"
	"github.com/stackrun/stackrun/internal/standin"
)

// Pulumi encrypts a secret input, and the output of the same name. It leaves the same text in the
// clear in the resource's ID and in any other output, such as an ARN, so those need masking.

// Secrets are the texts that a state has encrypted, by the resource that holds them.
type Secrets map[resource.URN][]string

// shortestSecret is the least length of a text that is masked wherever it stands. A shorter
// one is masked only in its own resource, and only if it is a secret by itself.
const shortestSecret = 6

// HasSecrets reports whether the state has anything encrypted.
func (s State) HasSecrets() bool { return bytes.Contains(s.Exported, []byte(sig.Secret)) }

// OpenSecrets decrypts a state's secrets with its passphrase's key, or has Pulumi do it if that is nil.
func (w *Workspace) OpenSecrets(ctx context.Context, s State, key *standin.Key) (Secrets, error) {
	if key == nil {
		var err error
		if s, err = w.OpenState(ctx); err != nil {
			return nil, err
		}
	}
	secrets := Secrets{}
	for _, r := range s.deployment.Resources {
		for _, secret := range secretsOf(r) {
			plaintext, _ := secret["plaintext"].(string)
			if ciphertext, encrypted := secret["ciphertext"].(string); encrypted && key != nil {
				var err error
				if plaintext, err = key.Decrypt(ciphertext); err != nil {
					return nil, fmt.Errorf("decrypting a secret of the state: %w", err)
				}
			}
			var value any
			if json.Unmarshal([]byte(plaintext), &value) != nil {
				return nil, fmt.Errorf("a secret of a %s is in a form that this runner does not know", r.Type)
			}
			secrets[r.URN] = append(secrets[r.URN], textsOf(value, 1)...)
		}
	}
	public := s.publicTexts(secrets)
	for urn, texts := range secrets {
		secrets[urn] = slices.DeleteFunc(texts, func(text string) bool { return public[text] })
	}
	return secrets, nil
}

// publicTexts returns the names of the stack, and of its cloud resources that hold no secret. Programs
// put those into secrets, as a bucket's name goes into a Kubernetes Secret, which makes them none.
func (s State) publicTexts(secrets Secrets) map[string]bool {
	public := map[string]bool{}
	for _, r := range s.deployment.Resources {
		if r.Type == resource.RootStackType {
			public[r.URN.Stack().String()], public[r.URN.Project().String()] = true, true
		} else if inventory.InCloud(string(r.Type)) && len(secrets[r.URN]) == 0 {
			public[string(r.ID)], public[textAt(r.Outputs, "arn")] = true, true
		}
	}
	return public
}

// Providers make these secret whatever they hold. Each only repeats other properties, and would mask every tag and name.
var repeats = strings.Fields("tagsAll pulumiLabels effectiveLabels effectiveAnnotations")

func secretsOf(r apitype.ResourceV3) []values {
	inputs, outputs := without(r.Inputs, repeats...), without(r.Outputs, repeats...)
	if r.Type == "aws:ssm/parameter:Parameter" && strings.HasPrefix(textAt(r.Inputs, "type"), "String") {
		return secretsIn(without(inputs, "value"))
	}
	return secretsIn([]any{inputs, withoutSecretLists(outputs, inputs)})
}

// withoutSecretLists drops each list of which the input has a secret item, as Pulumi makes all of that secret.
func withoutSecretLists(output, input any) any {
	if _, isList := input.([]any); isList && len(secretsIn(input)) > 0 {
		return nil
	}
	object, isObject := output.(values)
	given, _ := input.(values)
	if !isObject || isSecret(output) {
		return output
	}
	rest := values{}
	for key, member := range object {
		rest[key] = withoutSecretLists(member, given[key])
	}
	return rest
}

func secretsIn(value any) (found []values) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			found = append(found, secretsIn(item)...)
		}
	case values:
		if isSecret(v) {
			return []values{v}
		}
		for key, member := range v {
			if !strings.HasPrefix(key, "__") {
				found = append(found, secretsIn(member)...)
			}
		}
	}
	return found
}

// textsOf returns the strings and numbers of a value. least is the length that the value itself needs.
func textsOf(value any, least int) (texts []string) {
	switch v := value.(type) {
	case string:
		if len(v) >= least && v != sig.Secret {
			return []string{v}
		}
	case float64:
		return textsOf(strconv.FormatFloat(v, 'f', -1, 64), least)
	case []any:
		for _, item := range v {
			texts = append(texts, textsOf(item, shortestSecret)...)
		}
	case values:
		var inner any
		if plaintext, _ := v["plaintext"].(string); isSecret(v) && json.Unmarshal([]byte(plaintext), &inner) == nil {
			return textsOf(inner, 1)
		}
		for _, member := range v {
			texts = append(texts, textsOf(member, shortestSecret)...)
		}
	}
	return texts
}

// ConfigSecrets has Pulumi decrypt the secrets of the stack's config, those from ESC included. It gives an
// object whole if a part is secret, so plain holds the config file's values without their secrets.
func (w *Workspace) ConfigSecrets(ctx context.Context, plain map[string]json.RawMessage) (secrets []string, err error) {
	listed, err := w.cli(ctx, nil, "config", "--json", "--show-secrets", "--stack", w.options.Stack)
	if err != nil {
		return nil, err
	}
	var all map[string]struct {
		Value       string
		ObjectValue any
		Secret      bool
	}
	if json.Unmarshal([]byte(listed), &all) != nil {
		return nil, fmt.Errorf("the config of %s is in a form that this runner does not know", w.options.Stack)
	}
	for key, entry := range all {
		if entry.Secret {
			var shown any
			_ = json.Unmarshal(plain[key], &shown)
			secrets = append(append(secrets, entry.Value), hiddenTexts(entry.ObjectValue, shown)...)
		}
	}
	return secrets, nil
}

// hiddenTexts returns the texts of a value that another lacks in the same place.
func hiddenTexts(value, shown any) (texts []string) {
	switch v := value.(type) {
	case []any:
		list, _ := shown.([]any)
		for i, item := range v {
			var same any
			if i < len(list) {
				same = list[i]
			}
			texts = append(texts, hiddenTexts(item, same)...)
		}
	case values:
		object, _ := shown.(values)
		for key, member := range v {
			texts = append(texts, hiddenTexts(member, object[key])...)
		}
	default:
		switch shown {
		case nil:
			return textsOf(value, shortestSecret)
		case redact.Mask:
			return textsOf(value, 1)
		}
	}
	return texts
}
