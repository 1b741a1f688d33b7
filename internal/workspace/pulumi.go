package workspace

import (
	"cmp"
	"path"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// pulumiFile is a Pulumi.yaml, or the PulumiPlugin.yaml of a component.
type pulumiFile struct {
	Runtime  shorthand            `yaml:"runtime"`
	Packages map[string]shorthand `yaml:"packages"`
	Plugins  map[string][]struct {
		Path string `yaml:"path"`
	} `yaml:"plugins"`
}

// shorthand is a value that is written alone, or as a mapping's name or source.
type shorthand string

func (s *shorthand) UnmarshalYAML(n *yaml.Node) error {
	if n.Kind == yaml.ScalarNode {
		*s = shorthand(n.Value)
		return nil
	}
	var long struct{ Name, Source string }
	err := n.Decode(&long)
	*s = shorthand(cmp.Or(long.Source, long.Name))
	return err
}

func (r *Repo) projectFile(p selection.Project) string {
	for _, name := range config.ProjectFileNames {
		if file := path.Join(p.Dir, name); r.isFile(file) {
			return file
		}
	}
	return path.Join(p.Dir, config.ProjectFileNames[0])
}

// program follows the program in dir, which file describes. Its own runtime's
// manifests count, and a package.json beside it, which a hook may build with. A Go
// program has no use for one above it.
func (w *walk) program(file, dir string) {
	f := load(w.Repo, &w.pulumi, file, decodeYAML)
	if f == nil || !w.first("program", file) || !w.spend(len(f.Packages)+len(f.Plugins)) {
		return
	}
	switch f.Runtime {
	case "nodejs", "bun":
		w.nodeProgram(dir)
	case "go":
		w.goProgram(dir)
	case "python":
		w.pythonProgram(dir)
	case "dotnet":
		w.dotnetProgram(dir)
	}
	if w.isFile(path.Join(dir, "package.json")) {
		w.nodeProgram(dir)
	}
	for _, source := range f.Packages {
		if strings.HasPrefix(string(source), ".") || path.IsAbs(string(source)) {
			w.plugin(file, string(source))
		}
	}
	for _, plugins := range f.Plugins {
		for _, plugin := range plugins {
			if plugin.Path != "" {
				w.plugin(file, plugin.Path)
			}
		}
	}
}

func (w *walk) plugin(file, relative string) {
	if dir, ok := w.use(file, path.Dir(file), relative); ok {
		w.program(path.Join(dir, "PulumiPlugin.yaml"), dir)
	}
}
