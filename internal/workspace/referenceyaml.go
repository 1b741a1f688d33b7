package workspace

import (
	"cmp"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

var interpolation = regexp.MustCompile(`\$\{[^}]*\}`)

// yamlReferences returns the references of a program in YAML.
func yamlReferences(file string, root *yaml.Node, stack *stackFacts) (found []Reference) {
	var expand func(value *yaml.Node, depth int) string
	expand = func(value *yaml.Node, depth int) string {
		if value.Kind != yaml.ScalarNode || depth > maxDepth {
			return unknown
		}
		return interpolation.ReplaceAllStringFunc(value.Value, func(match string) string {
			name := strings.Trim(match, "${} ")
			variable := child(child(root, "variables"), name)
			switch {
			case name == "pulumi.stack":
				return stack.stack
			case name == "pulumi.project":
				return stack.project
			case name == "pulumi.organization":
				return anyOrganization
			case variable.Kind != 0:
				return expand(variable, depth+1)
			}
			return cmp.Or(stack.setting(name), unknown)
		})
	}
	for key, resource := range pairs(child(root, "resources")) {
		kind := child(resource, "type")
		if kind.Value != "pulumi:pulumi:StackReference" {
			continue
		}
		name := cmp.Or(child(resource, "name").Value, key)
		if given := child(child(resource, "properties"), "name"); given.Kind != 0 {
			name = expand(given, 0)
		}
		found = append(found, Reference{file, kind.Line, stack.resolve(name)})
	}
	return found
}
