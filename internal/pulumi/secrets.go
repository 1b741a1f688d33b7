package pulumi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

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
		exported, err := w.cli(ctx, nil, "stack", "export", "--show-secrets", "--stack", w.options.Stack)
		if err == nil {
			s, err = ParseState([]byte(exported))
		}
		if err != nil {
			return nil, err
		}
	}
	secrets := Secrets{}
	for _, r := range s.deployment.Resources {
		for _, secret := range secretsIn([]any{r.Inputs, r.Outputs}) {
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
	return secrets, nil
}

// secretsIn leaves out the copies that providers make secret as a whole, as they would mask every tag and name.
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
			if key != "tagsAll" && !strings.HasPrefix(key, "__") {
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

// ConfigSecrets has Pulumi decrypt the secrets of the stack's config, those from ESC included.
func (w *Workspace) ConfigSecrets(ctx context.Context) (secrets []string, err error) {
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
	for _, entry := range all {
		if entry.Secret {
			secrets = append(append(secrets, entry.Value), textsOf(entry.ObjectValue, 1)...)
		}
	}
	return secrets, nil
}
