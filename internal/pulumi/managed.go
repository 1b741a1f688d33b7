package pulumi

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/sig"
)

// Managed is what a state says of where to find a resource in its cloud.
type Managed struct {
	ID string
	// Texts are those of its outputs that are plain strings.
	Texts map[string]string
	// Inputs names the properties that its program sets.
	Inputs []string
	// Created is when it came into the state, if Pulumi has noted that.
	Created time.Time
	// Provider names its provider, for [State.ProviderSettings].
	Provider string
}

// Managed returns the resources that exist in a cloud, by their URNs.
func (s State) Managed() map[string]Managed {
	all := map[string]Managed{}
	for _, r := range s.real() {
		if _, replaced := all[string(r.URN)]; replaced && r.Delete {
			continue
		}
		m := Managed{ID: string(r.ID), Texts: map[string]string{}, Inputs: slices.Collect(maps.Keys(r.Inputs)), Provider: r.Provider}
		for name, value := range r.Outputs {
			if text, plain := value.(string); plain {
				m.Texts[name] = text
			}
		}
		if r.Created != nil {
			m.Created = *r.Created
		}
		all[string(r.URN)] = m
	}
	return all
}

// ErrSealed means that a state has a value only in its encrypted form. [Workspace.OpenState] has it in the clear.
var ErrSealed = errors.New("a setting of its provider is a secret that could not be read")

// OpenState reads the stack's state with its secrets in the clear.
func (w *Workspace) OpenState(ctx context.Context) (State, error) {
	exported, err := w.cli(ctx, nil, "stack", "export", "--show-secrets", "--stack", w.options.Stack)
	if err != nil {
		return State{}, err
	}
	return ParseState([]byte(exported))
}

// ProviderSettings returns some of a provider's settings as a JSON object, and the secrets among them.
func (s State) ProviderSettings(provider string, names []string) (settings []byte, secrets []string, err error) {
	var o opener
	for _, r := range s.deployment.Resources {
		if string(r.URN)+"::"+string(r.ID) != provider {
			continue
		}
		chosen := values{}
		for _, name := range names {
			chosen[name] = o.open(r.Inputs[name], false)
		}
		settings, err = json.Marshal(chosen)
		return settings, o.secrets, errors.Join(o.err, err)
	}
	return nil, nil, errors.New("its provider is not in the state")
}

// opener takes a provider's settings out of their wrappings.
type opener struct {
	secrets []string
	err     error
}

func (o *opener) open(value any, secret bool) any {
	switch v := value.(type) {
	case string:
		// Config and most SDKs hand a provider its objects and lists as JSON in a string.
		var decoded any
		if text := strings.TrimSpace(v); strings.IndexAny(text, "{[") == 0 && json.Unmarshal([]byte(text), &decoded) == nil {
			return o.open(decoded, secret)
		}
		if secret {
			o.secrets = append(o.secrets, v)
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = o.open(item, secret)
		}
		return list
	case values:
		if v[sig.Key] == sig.Secret {
			return o.openSecret(v)
		}
		object := values{}
		for key, member := range v {
			if !strings.HasPrefix(key, "__") {
				object[key] = o.open(member, secret)
			}
		}
		return object
	}
	return value
}

func (o *opener) openSecret(secret values) any {
	var decoded any
	if plaintext, _ := secret["plaintext"].(string); json.Unmarshal([]byte(plaintext), &decoded) != nil {
		o.err = ErrSealed
	}
	return o.open(decoded, true)
}
