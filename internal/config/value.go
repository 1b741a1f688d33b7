package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Value is a config or env value: plain text, a secret's name, or (for config)
// an object or list.
type Value struct {
	Text   string `json:"text,omitempty"`
	Secret string `json:"secret,omitempty"`
	// AsFile is true for a variable that holds the path of a file with the secret in it.
	AsFile bool            `json:"asFile,omitempty"`
	JSON   json.RawMessage `json:"json,omitempty"`
	// Nested are the secrets inside JSON, which holds "" in their places.
	Nested []NestedSecret `json:"nested,omitempty"`
}

// PassphraseVariable is where Pulumi looks for a stack's passphrase.
const PassphraseVariable = "PULUMI_CONFIG_PASSPHRASE"

// NestedSecret is a secret at a Pulumi property path, such as ["users"][0].
type NestedSecret struct {
	Path   string `json:"path"`
	Secret string `json:"secret"`
}

var (
	envName   = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	configKey = regexp.MustCompile(`^([^\s:=-][^\s:=]*:)?[^\s:=-][^\s:=]*$`)
)

// secretReference reads {secret: NAME}. It reports false for any other shape.
func (r *reader) secretReference(f field) (string, bool) {
	if !isMapping(f) {
		return "", false
	}
	entries := r.entries(f)
	if len(entries) != 1 || entries[0].key != "secret" {
		return "", false
	}
	return r.checked(entries[0], CheckSecretName), true
}

// secret reads a setting that can only be a reference.
func (r *reader) secret(f field) string {
	name, ok := r.secretReference(f)
	if !ok {
		r.fail(f.line, "%s must be {secret: NAME}; store the value with `stackrun secret set NAME`", f.key)
	}
	return name
}

// CheckVariable checks the name of a variable that a stack sets.
func CheckVariable(name string) error {
	switch {
	case !envName.MatchString(name):
		return fmt.Errorf("%q is not a variable name; use letters, digits and _", clip(name))
	case name == "PULUMI_BACKEND_URL":
		return errors.New("env cannot set PULUMI_BACKEND_URL; use the backend setting")
	case name == "PULUMI_HOME", strings.HasPrefix(name, "STACKRUN_"), strings.HasPrefix(name, "AWS_CONTAINER_"):
		return fmt.Errorf("env cannot set %s, which the runner sets itself; remove it", clip(name))
	default:
		return nil
	}
}

func (r *reader) envValue(f field) Value {
	if err := CheckVariable(f.key); err != nil {
		r.fail(f.line, "%v", err)
	}
	n := resolve(f.value)
	mustBeSecret := slices.Contains([]string{PassphraseVariable, "PULUMI_ACCESS_TOKEN"}, f.key) && n.Value != ""
	if isMapping(f) {
		if entries := r.entries(f); len(entries) == 1 && entries[0].key == "secretFile" {
			return Value{Secret: r.checked(entries[0], CheckSecretName), AsFile: true}
		}
	}
	if isMapping(f) || mustBeSecret {
		return Value{Secret: r.secret(f)}
	}
	text, _ := r.scalar(f)
	if isCredential(f.key, text) {
		r.fail(f.line, "%s holds a secret in plain text, which stackrun would store and show; "+
			"revoke it, store a new one with `stackrun secret set NAME`, and write {secret: NAME}", clip(f.key))
		return Value{}
	}
	return Value{Text: text}
}

func (r *reader) configValue(f field) Value {
	if !configKey.MatchString(f.key) {
		r.fail(f.line, "%q is not a config key; write name or namespace:name", clip(f.key))
	}
	if name, ok := r.secretReference(f); ok {
		return Value{Secret: name}
	}
	if resolve(f.value).Kind == yaml.ScalarNode {
		text, _ := r.scalar(f)
		return Value{Text: text}
	}
	var value Value
	value.JSON = r.toJSON(f, "", &value.Nested)
	slices.SortFunc(value.Nested, func(a, b NestedSecret) int { return strings.Compare(a.Path, b.Path) })
	return value
}

// toJSON encodes a structured config value with sorted keys, so that
// reordering the file changes no fingerprint.
func (r *reader) toJSON(f field, path string, nested *[]NestedSecret) json.RawMessage {
	if name, ok := r.secretReference(f); ok {
		*nested = append(*nested, NestedSecret{path, name})
		return json.RawMessage(`""`)
	}
	var encoded []byte
	switch n := resolve(f.value); n.Kind {
	case yaml.MappingNode:
		object := map[string]json.RawMessage{}
		for _, entry := range r.entries(f) {
			if entry.key == "secure" {
				r.fail(entry.line, "encrypted values belong in Pulumi.<stack>.yaml; here write {secret: NAME}")
			}
			object[entry.key] = r.toJSON(entry, path+`["`+strings.ReplaceAll(entry.key, `"`, `\"`)+`"]`, nested)
		}
		encoded, _ = json.Marshal(object)
	case yaml.SequenceNode:
		list := []json.RawMessage{}
		for i, item := range r.items(f) {
			list = append(list, r.toJSON(item, path+"["+strconv.Itoa(i)+"]", nested))
		}
		encoded, _ = json.Marshal(list)
	default:
		encoded = r.scalarJSON(f, n)
	}
	return encoded
}

func (r *reader) scalarJSON(f field, n *yaml.Node) []byte {
	switch n.ShortTag() {
	case "!!null":
		return []byte("null")
	case "!!bool":
		// A tag can claim any text to be a boolean.
		if value := strings.ToLower(n.Value); value == "true" || value == "false" {
			return []byte(value)
		}
	case "!!int", "!!float":
		// What JSON cannot spell the same way, such as an account ID with a
		// leading zero, stays text.
		if json.Valid([]byte(n.Value)) {
			return []byte(n.Value)
		}
	}
	text, _ := r.scalar(f)
	encoded, _ := json.Marshal(text)
	return encoded
}
