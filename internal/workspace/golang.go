package workspace

import (
	"go/parser"
	"go/token"
	"path"
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/mod/modfile"
)

// goManifest is a go.mod or a go.work.
type goManifest struct {
	module   string
	uses     []string
	replaces []*modfile.Replace
}

func (r *Repo) goManifest(file string) *goManifest {
	return load(r, &r.goFiles, file, func(text string, m *goManifest) error {
		if path.Base(file) == "go.work" {
			work, err := modfile.ParseWork("go.work", []byte(text), nil)
			if err != nil {
				return err
			}
			for _, use := range work.Use {
				m.uses = append(m.uses, use.Path)
			}
			m.replaces = work.Replace
			return nil
		}
		mod, err := modfile.Parse("go.mod", []byte(text), nil)
		if err != nil {
			return err
		}
		m.module = modfile.ModulePath([]byte(text))
		m.replaces = mod.Replace
		return nil
	})
}

// goModules maps module paths to their folders, as a manifest writes them. They are
// located only when imported, so a line that the program has no use for is silent.
type goModules map[string]struct{ manifest, dir string }

func (modules goModules) add(module, manifest, dir string) {
	modules[module] = struct{ manifest, dir string }{manifest, dir}
}

func (modules goModules) replace(file string, m *goManifest) {
	for _, line := range m.replaces {
		if line.New.Version == "" {
			modules.add(line.Old.Path, file, line.New.Path)
		}
	}
}

func (w *walk) goProgram(dir string) {
	root, ok := w.nearest(dir, "go.mod")
	if !ok {
		return
	}
	w.watchIn(root, "go.mod", "go.sum", "vendor/modules.txt")
	modules := w.goModules(root)
	if w.goPackage(dir).hasSource {
		w.goImports(root, dir, modules)
		return
	}
	// A program that is built beforehand may have its main package further down.
	for _, e := range w.tree.Under(dir) {
		if isGoSource(e.Path) && !Vendored(strings.TrimPrefix(e.Path, dir)) {
			w.goImports(root, path.Dir(e.Path), modules)
		}
	}
}

// goModules returns the local modules of a build. As in Go, only the replace lines
// of main modules count, and those of go.work win.
func (w *walk) goModules(root string) goModules {
	modules := goModules{}
	mains := []string{root}
	workDir, _ := w.nearest(root, "go.work")
	workFile := path.Join(workDir, "go.work")
	work := w.goManifest(workFile)
	if work != nil && w.spend(len(work.uses)+len(work.replaces)) {
		w.watchIn(workDir, "go.work", "go.work.sum")
		for _, use := range work.uses {
			if dir, ok := w.locate(workFile, workDir, use); ok {
				mains = append(mains, dir)
			}
		}
	}
	for _, dir := range mains {
		if file := path.Join(dir, "go.mod"); w.goManifest(file) != nil && w.spend(len(w.goManifest(file).replaces)) {
			modules.replace(file, w.goManifest(file))
		}
	}
	if work != nil {
		modules.replace(workFile, work)
	}
	for _, dir := range mains {
		if file := path.Join(dir, "go.mod"); w.goManifest(file) != nil {
			modules.add(w.goManifest(file).module, file, ".")
		}
	}
	return modules
}

// goImports watches the local packages that the one in dir imports, and theirs.
func (w *walk) goImports(root, dir string, modules goModules) {
	if !w.first("go", root, dir) {
		return
	}
	for _, imported := range w.goPackage(dir).imports {
		if target, ok := w.goImport(imported, modules); ok && w.spend(len(w.goPackage(target).embeds)) {
			w.watchGoPackage(target)
			w.goImports(root, target, modules)
		}
	}
}

// goImport returns the folder of a package, from the longest module path that has it.
func (w *walk) goImport(imported string, modules goModules) (string, bool) {
	if path.IsAbs(imported) || !w.spend(1) {
		return "", false
	}
	for module := range upwards(imported) {
		place, ok := modules[module]
		if !ok {
			continue
		}
		dir, ok := w.locate(place.manifest, path.Dir(place.manifest), place.dir)
		if !ok {
			return "", false
		}
		if !w.isFile(path.Join(dir, "go.mod")) {
			// A submodule, whose packages do not show.
			w.watch(dir)
			return "", false
		}
		if target, inside, _ := w.tree.Resolve(dir, "."+strings.TrimPrefix(imported, module)); inside && w.goPackage(target).hasSource {
			w.watchIn(dir, "go.mod", "go.sum")
			return target, true
		}
	}
	return "", false
}

// watchGoPackage leaves out the packages below a package, which have other users.
func (w *walk) watchGoPackage(dir string) {
	p := w.goPackage(dir)
	if !p.hasChildren {
		w.watch(dir)
		return
	}
	w.watchMatching(dir, "*.go")
	for _, glob := range p.embeds {
		w.watchMatching(dir, glob)
	}
}

type goPackage struct {
	hasSource, hasChildren bool
	imports, embeds        []string
}

var (
	embedLine    = regexp.MustCompile(`(?m)^\s*//go:embed\s(.*)$`)
	embedPattern = regexp.MustCompile("\"[^\"]+\"|`[^`]+`|\\S+")
)

func isGoSource(file string) bool {
	return strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go")
}

func (r *Repo) goPackage(dir string) goPackage {
	return r.goPackages.get(dir, func() (p goPackage) {
		for _, e := range r.tree.Under(dir) {
			switch {
			case !r.spend(1):
				return p
			case !isGoSource(e.Path):
			case path.Dir(e.Path) != dir:
				p.hasChildren = true
			default:
				p.hasSource = true
				r.readGoFile(e.Path, &p)
			}
		}
		return p
	})
}

func (r *Repo) readGoFile(file string, p *goPackage) {
	text, found := r.text(file)
	if !found || strings.Contains(text, "//go:build ignore\n") {
		return
	}
	parsed, err := parser.ParseFile(token.NewFileSet(), path.Base(file), text, parser.ImportsOnly)
	if err != nil {
		r.warn(file, 0, "cannot be parsed (%v); correct it", err)
		return
	}
	for _, spec := range parsed.Imports {
		p.imports = append(p.imports, strings.Trim(spec.Path.Value, "\"`"))
	}
	if !strings.Contains(text, "//go:embed") {
		return
	}
	for _, line := range embedLine.FindAllStringSubmatch(text, -1) {
		for _, word := range embedPattern.FindAllString(line[1], -1) {
			if glob := strings.TrimPrefix(strings.Trim(word, "\"`"), "all:"); doublestar.ValidatePattern(glob) && !strings.Contains(glob, "..") {
				p.embeds = append(p.embeds, glob)
			}
		}
	}
}
