package config

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v3"
)

// ReadValues returns the config of a Pulumi.<stack>.yaml by its full keys, with "[secret]" for each
// encrypted value, and under "environment" what it takes from ESC. It returns nil if the file cannot be read.
func ReadValues(file string, data []byte, project string) map[string]json.RawMessage {
	all := map[string]json.RawMessage{}
	root, problem := readDocument(file, data)
	if problem != nil {
		return nil
	} else if root == nil {
		return all
	}
	r := &reader{}
	for _, f := range r.entries(field{value: root}) {
		if f.key == "environment" {
			all[f.key] = r.withoutSecure(f)
		}
		if f.key != "config" {
			continue
		}
		for _, entry := range r.entries(f) {
			key := strings.Replace(entry.key, ":config:", ":", 1)
			if !strings.Contains(key, ":") {
				key = project + ":" + key
			}
			// A program gets a number or a boolean as text, however the file spells it.
			if n := resolve(entry.value); n.Kind == yaml.ScalarNode {
				all[key], _ = json.Marshal(n.Value)
			} else {
				all[key] = r.withoutSecure(entry)
			}
		}
	}
	return all
}

func (r *reader) withoutSecure(f field) (encoded json.RawMessage) {
	switch n := resolve(f.value); n.Kind {
	case yaml.MappingNode:
		object := map[string]json.RawMessage{}
		for _, entry := range r.entries(f) {
			if (entry.key == "secure" && len(n.Content) == 2 && resolve(entry.value).ShortTag() == "!!str") || entry.key == "fn::secret" {
				return json.RawMessage(`"[secret]"`)
			}
			object[entry.key] = r.withoutSecure(entry)
		}
		encoded, _ = json.Marshal(object)
	case yaml.SequenceNode:
		list := []json.RawMessage{}
		for _, item := range n.Content {
			list = append(list, r.withoutSecure(field{value: item}))
		}
		encoded, _ = json.Marshal(list)
	default:
		encoded = r.scalarJSON(f, n)
	}
	return encoded
}
