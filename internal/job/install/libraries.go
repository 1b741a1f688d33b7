package install

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// nodePackage is a package.json of the checkout.
type nodePackage struct {
	dir string

	Main, Types, Typings string
	Exports              json.RawMessage
	Scripts              struct{ Build string }

	Dependencies, DevDependencies, OptionalDependencies, PeerDependencies map[string]string
}

// readPackage leaves what is wrong with the file for the package manager to say.
func readPackage(dir string) nodePackage {
	p := nodePackage{dir: dir}
	data, _ := os.ReadFile(filepath.Join(dir, "package.json"))
	_ = json.Unmarshal(data, &p)
	return p
}

// buildLibraries builds the packages of the repository that a Node program cannot start
// without. It comes after the hooks, so what those have built is left as it is.
func (s *step) buildLibraries(ctx context.Context, project config.Project, env []string) error {
	if project.Runtime != "nodejs" && project.Runtime != "bun" {
		return nil
	}
	root, err := filepath.EvalSymlinks(s.Source.Root)
	if err != nil {
		return err
	}
	dir := nearest(filepath.Join(root, s.Job.Dir, project.Main), root, "package.json")
	program := readPackage(dir)
	build := func(p nodePackage, missing string) error {
		name, _ := filepath.Rel(root, p.dir)
		switch {
		case missing == "":
			return nil
		case p.Scripts.Build == "":
			s.Log.Say("%s is not built: it lacks %s, but its package.json has no script named build.", name, missing)
			return nil
		}
		// A build may write in node_modules, and no entry of the cache may have that.
		s.cache.reading.Wait()
		command := s.nodeManager(project) + " run build"
		s.Step(ctx, lifecycle.PhaseInstall, "building %s, which lacks %s: %s", name, missing, command)
		if err := s.Shell(ctx, p.dir, slices.Concat(s.Pulumi.Environ(), env), command); err != nil {
			return fmt.Errorf("building %s, which the program needs: %w\nCorrect it, or build it in another way in an afterInstall hook", name, err)
		}
		return nil
	}
	for _, library := range program.libraries(root, map[string]bool{dir: true}) {
		if err := build(library, library.missingEntry()); err != nil {
			return err
		}
	}
	return build(program, program.missingProgram(filepath.Join(root, s.Job.Dir), project.Main))
}

// libraries returns the packages under root that p depends on, each after those that it
// needs itself. They are found by the links that the install has made, so that every
// package manager's own idea of its workspace holds.
func (p nodePackage) libraries(root string, seen map[string]bool) (ordered []nodePackage) {
	for _, wanted := range []map[string]string{p.Dependencies, p.DevDependencies, p.OptionalDependencies, p.PeerDependencies} {
		for _, name := range slices.Sorted(maps.Keys(wanted)) {
			dir := p.resolve(root, name)
			inside, found := strings.CutPrefix(dir+"/", root+"/")
			if !found || seen[dir] || strings.Contains("/"+inside, "/node_modules/") {
				continue
			}
			seen[dir] = true
			library := readPackage(dir)
			ordered = append(append(ordered, library.libraries(root, seen)...), library)
		}
	}
	return ordered
}

// resolve returns the folder in which Node would find a dependency, or "".
func (p nodePackage) resolve(root, name string) string {
	for dir := p.dir; strings.HasPrefix(dir, root); dir = filepath.Dir(dir) {
		if found, err := filepath.EvalSymlinks(filepath.Join(dir, "node_modules", name)); err == nil {
			return found
		}
	}
	return ""
}

// missingEntry returns a file by which a library is imported and that is not there, or "".
func (p nodePackage) missingEntry() string {
	entries := slices.DeleteFunc(append(exported(p.Exports), p.Main, p.Types, p.Typings), func(entry string) bool { return entry == "" })
	if len(entries) == 0 && p.Scripts.Build != "" {
		entries = []string{"index.js"}
	}
	for _, entry := range entries {
		if !importable(p.dir, entry) {
			return filepath.Clean(entry)
		}
	}
	return ""
}

// missingProgram returns the file that Pulumi would start, if it is not there and no
// source stands in for it. main is that of the project in dir.
func (p nodePackage) missingProgram(dir, main string) string {
	switch {
	case main != "" && !source.Exists(dir, main):
		return filepath.Clean(main)
	case p.Main != "" && !importable(p.dir, p.Main) && !importable(dir, filepath.Join(main, "index")):
		return filepath.Clean(p.Main)
	}
	return ""
}

// exported returns the paths in a package's exports, whose conditions nest to any depth.
func exported(exports json.RawMessage) (paths []string) {
	var (
		path       string
		list       []json.RawMessage
		conditions map[string]json.RawMessage
	)
	switch {
	case json.Unmarshal(exports, &path) == nil:
		return []string{path}
	case json.Unmarshal(exports, &list) == nil:
	case json.Unmarshal(exports, &conditions) == nil:
		for _, name := range slices.Sorted(maps.Keys(conditions)) {
			list = append(list, conditions[name])
		}
	}
	for _, item := range list {
		paths = append(paths, exported(item)...)
	}
	return paths
}

// importable reports whether a path from dir leads to a file as Node and ts-node would
// complete it. Of a pattern, only the folder is looked for.
func importable(dir, entry string) bool {
	if before, _, isPattern := strings.Cut(entry, "*"); isPattern {
		return source.Exists(dir, filepath.Dir(before))
	}
	candidates := []string{entry, entry + ".js", entry + ".ts", entry + "/index.js", entry + "/index.ts", strings.TrimSuffix(entry, ".js") + ".ts"}
	return slices.ContainsFunc(candidates, func(name string) bool {
		info, err := os.Stat(filepath.Join(dir, name))
		return err == nil && !info.IsDir()
	})
}

// nodeManager returns the package manager that the program's lock file belongs to.
func (s *step) nodeManager(project config.Project) string {
	if _, lock := s.findLockFile(project); lock != nil {
		return lock.manager
	}
	return cmp.Or(project.Manager, strings.Replace(project.Runtime, "nodejs", "npm", 1))
}
