package workspace

import (
	"errors"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"
)

// pyproject is what a pyproject.toml says about dependencies. Names are normalized.
type pyproject struct {
	name string
	// Those for development are installed with the project, but not for its users.
	runtime, development pythonDependencies
	sources              map[string][]pythonSource
	// members are the globs of the uv workspace whose root this is.
	members []string
}

type pythonDependencies struct {
	requirements, paths []string
}

type pythonSource struct {
	Path      string
	Workspace bool
}

// pyprojectFile leaves undecoded the values that have several forms.
type pyprojectFile struct {
	Project struct {
		Name         string
		Dependencies []string
		Optional     map[string][]string `toml:"optional-dependencies"`
	}
	Groups map[string][]toml.Primitive `toml:"dependency-groups"`
	Tool   struct {
		UV struct {
			Sources     map[string]toml.Primitive
			Development []string `toml:"dev-dependencies"`
			Workspace   struct{ Members, Exclude []string }
		}
		Poetry struct {
			Dependencies map[string]toml.Primitive
			Development  map[string]toml.Primitive `toml:"dev-dependencies"`
			Group        map[string]struct{ Dependencies map[string]toml.Primitive }
		}
	}
}

var (
	pythonName       = regexp.MustCompile(`[\w.-]+`)
	pythonSeparators = regexp.MustCompile(`[-_.]+`)
)

// distribution returns the normalized name that a requirement starts with.
func distribution(requirement string) string {
	return pythonSeparators.ReplaceAllString(strings.ToLower(pythonName.FindString(requirement)), "-")
}

func (r *Repo) pyproject(dir string) *pyproject {
	return load(r, &r.pyprojects, path.Join(dir, "pyproject.toml"), parsePyproject)
}

func parsePyproject(text string, p *pyproject) error {
	if nestsDeeply(text) {
		return errors.New("its values are nested too deeply")
	}
	var file pyprojectFile
	meta, err := toml.Decode(text, &file)
	if err != nil {
		return err
	}
	uv, poetry := file.Tool.UV, file.Tool.Poetry
	p.name = distribution(file.Project.Name)
	p.members = uv.Workspace.Members
	p.sources = map[string][]pythonSource{}
	for _, glob := range uv.Workspace.Exclude {
		p.members = append(p.members, "!"+glob)
	}
	for name, value := range uv.Sources {
		p.sources[distribution(name)] = decodeSources(&meta, value)
	}
	p.runtime = pythonDependencies{
		slices.Concat(file.Project.Dependencies, slices.Concat(slices.Collect(maps.Values(file.Project.Optional))...)),
		poetryPaths(&meta, poetry.Dependencies),
	}
	p.development = pythonDependencies{uv.Development, poetryPaths(&meta, poetry.Development)}
	for _, group := range poetry.Group {
		p.development.paths = append(p.development.paths, poetryPaths(&meta, group.Dependencies)...)
	}
	for _, group := range file.Groups {
		for _, value := range group {
			// A table includes another group, which is read anyway.
			var requirement string
			if meta.PrimitiveDecode(value, &requirement) == nil {
				p.development.requirements = append(p.development.requirements, requirement)
			}
		}
	}
	return nil
}

var (
	tomlText    = regexp.MustCompile(`(?s)"""(?:\\.|[^\\])*?"{3,5}|'''.*?'{3,5}|"(?:\\.|[^"\\])*"|'[^']*'|#[^\n]*`)
	tomlLongKey = regexp.MustCompile(`(?:\.[ \t]*[\w-]+[ \t]*){10}`)
)

// nestsDeeply guards the TOML parser, whose memory grows with the square of the depth.
func nestsDeeply(text string) bool {
	const deepest = 10
	bare := tomlText.ReplaceAllString(text, "s")
	depth := 0
	for _, c := range bare {
		switch c {
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if depth > deepest {
			return true
		}
	}
	return tomlLongKey.MatchString(bare)
}

// decodeSources reads a table or a list of them. A bare version has no source.
func decodeSources(meta *toml.MetaData, value toml.Primitive) []pythonSource {
	var one pythonSource
	if meta.PrimitiveDecode(value, &one) == nil {
		return []pythonSource{one}
	}
	var several []pythonSource
	_ = meta.PrimitiveDecode(value, &several)
	return several
}

func poetryPaths(meta *toml.MetaData, dependencies map[string]toml.Primitive) (paths []string) {
	for _, value := range dependencies {
		for _, source := range decodeSources(meta, value) {
			if source.Path != "" {
				paths = append(paths, source.Path)
			}
		}
	}
	return paths
}
