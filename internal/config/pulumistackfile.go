package config

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// WithEnvironments returns a Pulumi.<stack>.yaml, which may be empty, with ESC
// environments added after its own.
func WithEnvironments(file string, data []byte, names []string) ([]byte, error) {
	root, problem := readDocument(file, data)
	if problem != nil {
		return nil, problem
	} else if root == nil {
		root = &yaml.Node{Kind: yaml.MappingNode}
	}
	member := func(mapping *yaml.Node, key string) *yaml.Node {
		for pair := range slices.Chunk(mapping.Content, 2) {
			if len(pair) == 2 && pair[0].Value == key && !isNull(pair[1]) {
				return resolve(pair[1])
			} else if pair[0].Value == key {
				*pair[1] = yaml.Node{Kind: yaml.SequenceNode}
				return pair[1]
			}
		}
		list := &yaml.Node{Kind: yaml.SequenceNode}
		mapping.Content = append(mapping.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: key}, list)
		return list
	}
	list := member(root, "environment")
	if list.Kind == yaml.MappingNode {
		list = member(list, "imports")
	}
	if root.Kind != yaml.MappingNode || list.Kind != yaml.SequenceNode {
		return nil, Problem{file, list.Line, "environment must be a list of names"}
	}
	for _, name := range names {
		if !slices.ContainsFunc(list.Content, func(n *yaml.Node) bool { return n.Value == name }) {
			list.Content = append(list.Content, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name})
		}
	}
	return yaml.Marshal(root)
}

// ImportsEnvironments reports whether a Pulumi.<stack>.yaml names ESC environments.
func ImportsEnvironments(data []byte) bool {
	root, _ := readDocument("", data)
	return root != nil && slices.ContainsFunc((&reader{}).entries(field{value: root}), func(f field) bool {
		return f.key == "environment" && len(resolve(f.value).Content) > 0
	})
}

// StateSign returns the key of a Pulumi.<stack>.yaml that shows that the stack
// was created at some time, or "" if it has none.
func StateSign(data []byte) string {
	root, _ := readDocument("", data)
	if root == nil {
		return ""
	}
	for _, f := range (&reader{}).entries(field{value: root}) {
		if (f.key == "encryptionsalt" || f.key == "encryptedkey") && resolve(f.value).Value != "" {
			return f.key
		}
	}
	// A stack on Pulumi Cloud has neither, but its secrets give it away.
	if holdsSecure(root) {
		return "secure value"
	}
	return ""
}

// WithoutSecrets returns a Pulumi.<stack>.yaml for another stack: without its key, and
// without the config that is encrypted with that, whose names it also returns.
func WithoutSecrets(file string, data []byte) (plain []byte, dropped []string, err error) {
	root, problem := readDocument(file, data)
	if problem != nil {
		return nil, nil, problem
	} else if root == nil {
		return nil, nil, nil
	}
	without(root, func(key string, value *yaml.Node) bool {
		if key == "config" {
			without(value, func(key string, value *yaml.Node) bool {
				if holdsSecure(value) {
					dropped = append(dropped, key)
				}
				return holdsSecure(value)
			})
		}
		return slices.Contains(keyFields, key)
	})
	plain, err = yaml.Marshal(root)
	return plain, dropped, err
}
