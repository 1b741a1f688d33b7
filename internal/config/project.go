package config

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// ProjectFileNames are the names of a Pulumi project's file, in the order in
// which Pulumi looks for them.
var ProjectFileNames = []string{"Pulumi.yaml", "Pulumi.yml"}

// Project is what stackrun needs from Pulumi.yaml before Pulumi runs.
type Project struct {
	Name           string
	Main           string
	StackConfigDir string
	Backend        string
	// Runtime is empty unless it is given by its name alone.
	Runtime     string
	HasPackages bool
}

// ParseProject reads a Pulumi.yaml, leaving every other key to Pulumi. Its
// error is always [Problems].
func ParseProject(file string, data []byte) (Project, error) {
	root, problem := readDocument(file, data)
	if problem != nil {
		return Project{}, Problems{*problem}
	}
	r := &reader{file: file}
	var project Project
	if root != nil {
		for _, f := range r.entries(field{file, root.Line, root}) {
			r.projectField(f, &project)
		}
	}
	if project.Name == "" && len(r.problems) == 0 {
		r.fail(1, "the project has no name; add one, as in \"name: network\"")
	}
	return project, r.err()
}

func (r *reader) projectField(f field, project *Project) {
	value := resolve(f.value)
	if isNull(value) || (value.Kind == yaml.ScalarNode && value.Value == "") {
		return
	}
	switch f.key {
	case "name":
		if project.Name = r.text(f); project.Name != "" && !isPulumiName(project.Name) {
			r.fail(f.line, "%q is not a Pulumi project name; use up to 100 letters, digits, -, _ and .", clip(project.Name))
		}
	case "runtime":
		project.Runtime = value.Value
	case "packages":
		project.HasPackages = true
	case "main":
		project.Main = r.text(f)
	case "stackConfigDir":
		project.StackConfigDir = r.text(f)
	case "config":
		// Older projects name their config folder here.
		if value.Kind == yaml.ScalarNode {
			project.StackConfigDir = r.text(f)
		}
	case "backend":
		for _, entry := range r.entries(f) {
			if entry.key == "url" && !isNull(entry.value) && resolve(entry.value).Value != "" {
				project.Backend = r.checked(entry, checkBackend)
			}
		}
	}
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
	without := func(mapping *yaml.Node, drop func(key string, value *yaml.Node) bool) {
		var kept []*yaml.Node
		for pair := range slices.Chunk(mapping.Content, 2) {
			if len(pair) == 2 && !drop(pair[0].Value, pair[1]) {
				kept = append(kept, pair...)
			}
		}
		mapping.Content = kept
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
		return key == "encryptionsalt" || key == "encryptedkey" || key == "secretsprovider"
	})
	plain, err = yaml.Marshal(root)
	return plain, dropped, err
}

func holdsSecure(n *yaml.Node) bool {
	n = resolve(n)
	if n.Kind == yaml.MappingNode && len(n.Content) == 2 && n.Content[0].Value == "secure" && n.Content[1].ShortTag() == "!!str" {
		return true
	}
	return slices.ContainsFunc(n.Content, holdsSecure)
}
