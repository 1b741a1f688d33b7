package migrate

import (
	"encoding/json"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Nodes are always made anew: a manifest's own may carry anchors, and comments with secrets.

func text(s string) *yaml.Node {
	n := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: s}
	// The encoder's block style does not survive leading white space, and << is a merge.
	if s == "<<" || strings.TrimLeft(s, " \t\n") != s {
		n.Style = yaml.DoubleQuotedStyle
	}
	return n
}

func plain(s string) *yaml.Node { return &yaml.Node{Kind: yaml.ScalarNode, Value: s} }
func boolean(b bool) *yaml.Node { return plain(strconv.FormatBool(b)) }
func number(n int) *yaml.Node   { return plain(strconv.Itoa(n)) }

func sequence(items ...*yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.SequenceNode, Content: items}
}

func mapping(key string, n *yaml.Node) *yaml.Node {
	return &yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{text(key), n}}
}

// reference returns {secret: NAME} or {secretFile: NAME}.
func reference(key, name string) *yaml.Node {
	n := mapping(key, text(name))
	n.Style = yaml.FlowStyle
	return n
}

func texts(list *value) *yaml.Node {
	n := sequence()
	for _, item := range list.list() {
		n.Content = append(n.Content, text(item.text()))
	}
	return n
}

// isBare reports whether a scalar is a number or a boolean that JSON spells the same way.
func (v *value) isBare() bool {
	return v.node.ShortTag() != "!!str" && json.Valid([]byte(v.node.Value))
}

// json encodes a value with sorted keys.
func (v *value) json() string {
	var encoded []byte
	switch {
	case v == nil:
		return "null"
	case v.isMapping():
		members := map[string]json.RawMessage{}
		for key, member := range v.fields {
			members[key] = json.RawMessage(member.json())
		}
		encoded, _ = json.Marshal(members)
	case !v.isScalar():
		items := []json.RawMessage{}
		for _, item := range v.items {
			items = append(items, json.RawMessage(item.json()))
		}
		encoded, _ = json.Marshal(items)
	case v.isBare():
		return v.node.Value
	default:
		encoded, _ = json.Marshal(v.node.Value)
	}
	return string(encoded)
}
