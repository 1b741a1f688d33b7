package workspace

import (
	"encoding/json"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// nodeRootFiles decide what an install puts into node_modules.
var nodeRootFiles = []string{
	"package.json", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "pnpm-workspace.yaml", "bun.lock", "bun.lockb",
}

type packageJSON struct {
	Name, Version string
	Workspaces    workspaceGlobs

	Dependencies, DevDependencies, OptionalDependencies, PeerDependencies map[string]string
}

// workspaceGlobs is written as a list, or as an object with the list under packages.
type workspaceGlobs []string

func (g *workspaceGlobs) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return json.Unmarshal(data, (*[]string)(g))
	}
	var long struct{ Packages []string }
	err := json.Unmarshal(data, &long)
	*g = long.Packages
	return err
}

type nodeWorkspace struct {
	root   string
	byName map[string]string
	dirs   map[string]bool
}

func (r *Repo) packageIn(dir string) *packageJSON {
	return load(r, &r.packages, path.Join(dir, "package.json"), func(text string, p *packageJSON) error { return json.Unmarshal([]byte(text), p) })
}

// nodeWorkspaceAt returns the workspace whose root is a folder, or nil.
func (r *Repo) nodeWorkspaceAt(root string) *nodeWorkspace {
	return r.nodeSpaces.get(root, func() *nodeWorkspace {
		globs := r.nodeGlobs(root)
		if len(globs) == 0 {
			return nil
		}
		space := &nodeWorkspace{root, map[string]string{}, map[string]bool{}}
		for _, dir := range append([]string{root}, r.members(root, "package.json", globs)...) {
			space.dirs[dir] = true
			if p := r.packageIn(dir); p != nil {
				space.byName[p.Name] = dir
			}
		}
		return space
	})
}

func (r *Repo) nodeGlobs(root string) []string {
	pnpm := load(r, &memo[string, *[]string]{}, path.Join(root, "pnpm-workspace.yaml"), func(text string, globs *[]string) error {
		var file struct{ Packages []string }
		err := decodeYAML(text, &file)
		*globs = file.Packages
		return err
	})
	if pnpm != nil {
		return *pnpm
	}
	if p := r.packageIn(root); p != nil {
		return p.Workspaces
	}
	return nil
}

// nodeWorkspaceOf returns the workspace that a package belongs to. A package in
// none is the root of an empty one.
func (r *Repo) nodeWorkspaceOf(dir string) *nodeWorkspace {
	for root := range upwards(dir) {
		if space := r.nodeWorkspaceAt(root); space != nil && space.dirs[dir] {
			return space
		}
	}
	return &nodeWorkspace{root: dir}
}

func (w *walk) nodeProgram(dir string) {
	if dir, ok := w.nearest(dir, "package.json"); ok {
		w.watchIn(dir, "package.json")
		w.nodePackage(dir)
	}
}

func (w *walk) nodePackage(dir string) {
	if !w.first("node", dir) || !w.isFile(path.Join(dir, "package.json")) {
		return
	}
	space := w.nodeWorkspaceOf(dir)
	if w.first("node root", space.root) {
		w.watchIn(space.root, nodeRootFiles...)
	}
	p := w.packageIn(dir)
	if p == nil {
		return
	}
	for _, dependencies := range []map[string]string{p.Dependencies, p.DevDependencies, p.OptionalDependencies, p.PeerDependencies} {
		for name, spec := range dependencies {
			if target, ok := w.nodeDependency(space, dir, name, spec); ok {
				w.watch(target)
				w.nodePackage(target)
			}
		}
	}
}

// nodeDependency returns where in the repository a dependency is, if it is there.
func (w *walk) nodeDependency(space *nodeWorkspace, dir, name, spec string) (string, bool) {
	manifest := path.Join(dir, "package.json")
	protocol, rest, hasProtocol := strings.Cut(spec, ":")
	switch {
	case !w.spend(1):
		return "", false
	case !hasProtocol && (strings.HasPrefix(spec, ".") || path.IsAbs(spec)):
		return w.locate(manifest, dir, spec)
	case !hasProtocol:
		member, ok := space.byName[name]
		return member, ok && !strings.Contains(spec, "/") && satisfies(w.packageIn(member).Version, spec)
	case protocol == "file", protocol == "link", protocol == "portal", protocol == "workspace" && strings.HasPrefix(rest, "."):
		return w.locate(manifest, dir, rest)
	case protocol == "workspace":
		// workspace:other@* is an alias.
		if at := strings.LastIndex(rest, "@"); at > 0 {
			name = rest[:at]
		}
		member, ok := space.byName[name]
		if !ok {
			w.warn(manifest, 0, "%s is not a member of the workspace; add its folder to the workspace's list, or correct the name", name)
		}
		return member, ok
	}
	return "", false
}

// satisfies is false only when a range clearly asks for another version than the
// member's, which then comes from the registry.
func satisfies(version, spec string) bool {
	v, versionErr := semver.NewVersion(version)
	constraint, specErr := semver.NewConstraint(spec)
	return versionErr != nil || specErr != nil || v.Prerelease() != "" || constraint.Check(v)
}
