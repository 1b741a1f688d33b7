package pulumi

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/redact"
)

func (s State) outputs() values {
	for _, r := range s.deployment.Resources {
		if r.Type == stackType && r.Parent == "" && r.Outputs != nil {
			return r.Outputs
		}
	}
	return values{}
}

// Outputs returns the stack's outputs as a JSON object, with secrets as "[secret]".
func (s State) Outputs() json.RawMessage {
	encoded, _ := json.Marshal(masked(s.outputs()))
	return encoded
}

func masked(value any) any {
	switch v := value.(type) {
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = masked(item)
		}
		return list
	case values:
		if v[sig.Key] == sig.Secret {
			return redact.Mask
		}
		object := values{}
		for key, member := range v {
			object[key] = masked(member)
		}
		return object
	}
	return value
}

// HasSecretOutputs reports whether any output is or holds a secret.
func (s State) HasSecretOutputs() bool { return holdsSecret(s.outputs()) }

// addSecretOutputs adds the outputs that a saved plan updates and no event showed to
// change, because each side of a secret looks the same there.
func (r *recorder) addSecretOutputs(plan apitype.DeploymentPlanV1) {
	for _, resource := range plan.ResourcePlans {
		if resource.Goal == nil || resource.Goal.Type != stackType {
			continue
		}
		for _, name := range slices.Sorted(maps.Keys(resource.Goal.OutputDiff.Updates)) {
			shown, path := r.show(resource.Goal.OutputDiff.Updates[name]), r.redactor.String(name)
			known := slices.ContainsFunc(r.outputs, func(p change.Property) bool { return p.Path == path })
			if mask, _ := json.Marshal(redact.Mask); !known && bytes.Contains(shown, mask) {
				r.outputs = append(r.outputs, change.Property{Path: path, Op: change.Update, Old: mask, New: mask})
			}
		}
	}
}

// DigestOutputs identifies the values of the outputs. Secret ones have to be decrypted
// for that, as equal values need not have equal ciphertexts; the key keeps them from
// being guessed.
func (w *Workspace) DigestOutputs(ctx context.Context, state State, key string) (string, error) {
	outputs, _ := json.Marshal(state.outputs())
	if state.HasSecretOutputs() {
		plain, err := w.cli(ctx, nil, "stack", "output", "--json", "--show-secrets", "--stack", w.options.Stack)
		if err != nil {
			return "", err
		}
		outputs = []byte(plain)
	}
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(outputs)
	return hex.EncodeToString(mac.Sum(nil)[:16]), nil
}

// References returns the <project>/<stack> of each stack that the state refers to.
func (s State) References(ownProject string) []string {
	var names []string
	for _, r := range s.deployment.Resources {
		if parts := strings.Split(string(r.ID), "/"); r.Type == referenceType {
			project := ownProject
			if len(parts) == 3 {
				project = parts[1]
			}
			names = append(names, project+"/"+parts[len(parts)-1])
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
