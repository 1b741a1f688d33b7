package workspace

import (
	"iter"
	"regexp"

	"go.yaml.in/yaml/v3"
)

var imageType = regexp.MustCompile(`^(docker(-build)?:(index(/image)?:)?|awsx:ecr(/image)?:)Image$`)

// yamlHazards reads a stack's config, a project's, or a program in YAML. One that
// does not parse is left to Pulumi to report.
func yamlHazards(file, text string) (found []hazard) {
	var document yaml.Node
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
		return nil
	}
	root := document.Content[0]
	for key, value := range pairs(child(root, "config")) {
		if line := arnLine(value); line > 0 && roleKey.MatchString(key) {
			found = append(found, hazard{file, line, fixedRole})
		}
	}
	for _, resource := range pairs(child(root, "resources")) {
		kind := child(resource, "type")
		if imageType.MatchString(kind.Value) {
			found = append(found, hazard{file, kind.Line, imageBuild})
		}
		if kind.Value != "pulumi:providers:aws" && kind.Value != "pulumi:providers:aws-native" {
			continue
		}
		for key, value := range pairs(child(resource, "properties")) {
			if line := arnLine(value); line > 0 && roleKey.MatchString("aws:"+key) {
				found = append(found, hazard{file, line, fixedRole})
			}
		}
	}
	return found
}

func pairs(mapping *yaml.Node) iter.Seq2[string, *yaml.Node] {
	return func(yield func(string, *yaml.Node) bool) {
		for i := 1; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i-1].Value, mapping.Content[i]) {
				return
			}
		}
	}
}

// child returns an empty node for a key that is missing.
func child(mapping *yaml.Node, name string) *yaml.Node {
	for key, value := range pairs(mapping) {
		if key == name {
			return value
		}
	}
	return &yaml.Node{}
}

// arnLine returns the first line under a node with an IAM ARN, or 0.
func arnLine(n *yaml.Node) int {
	if roleARN.MatchString(n.Value) {
		return n.Line
	}
	for _, item := range n.Content {
		if line := arnLine(item); line > 0 {
			return line
		}
	}
	return 0
}
