package workspace

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/selection"
)

// Need is something that a project uses outside the folders it always watches.
type Need struct {
	// Pattern is fit for watch.
	Pattern string
	// base is the file, or the folder that holds all that Pattern matches.
	base string
}

// Needs returns what a project has to watch, sorted.
func (r *Repo) Needs(p selection.Project) []Need {
	return r.needs.get(p, func() []Need {
		w := &walk{Repo: r, project: p, found: map[string]Need{}, seen: map[string]bool{}}
		w.program(r.projectFile(p), p.ProgramDir)
		var needs []Need
		for _, pattern := range slices.Sorted(maps.Keys(w.found)) {
			if need := w.found[pattern]; !w.implied(need) {
				needs = append(needs, need)
			}
		}
		return needs
	})
}

// Covered reports whether any pattern of a watch or ignore list applies to a file.
func Covered(patterns []string, file string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return selection.Covers(pattern, file) })
}

func (r *Repo) filesOf(need Need) []string {
	return r.files.get(need.Pattern, func() (files []string) {
		for _, e := range r.tree.Under(need.base) {
			if selection.Covers(need.Pattern, e.Path) {
				files = append(files, e.Path)
			}
		}
		return files
	})
}

// walk follows the dependencies of one project.
type walk struct {
	*Repo
	project selection.Project
	found   map[string]Need
	seen    map[string]bool
}

// stepsToVisit is about what it takes to look at a package or a path.
const stepsToVisit = 20

// first reports whether a step has not been taken yet, which is what ends cycles.
func (w *walk) first(step ...string) bool {
	key := strings.Join(step, "\x00")
	seen := w.seen[key]
	w.seen[key] = true
	return !seen && w.spend(stepsToVisit)
}

func (w *walk) own(p string) bool {
	return within(w.project.Dir, p) || within(w.project.ProgramDir, p) || within(w.project.ConfigDir, p)
}

// implied reports whether a need lies in a folder that is needed whole.
func (w *walk) implied(need Need) bool {
	for dir := range upwards(need.base) {
		if whole, ok := w.found[path.Join(escape(dir), "**")]; ok && whole != need {
			return true
		}
	}
	return false
}

// watch adds a file or a whole folder, if it exists.
func (w *walk) watch(p string) {
	if w.isFile(p) {
		w.watchMatching(p, "")
	} else {
		w.watchMatching(p, "**")
	}
}

func (w *walk) watchMatching(base, glob string) {
	if !w.own(base) && len(w.tree.Under(base)) > 0 {
		pattern := path.Join(escape(base), glob)
		w.found[pattern] = Need{pattern, base}
	}
}

func (w *walk) watchIn(dir string, names ...string) {
	for _, name := range names {
		w.watch(path.Join(dir, name))
	}
}

var (
	special = regexp.MustCompile(`[*?\[{}]`)
	foreign = regexp.MustCompile(`^(~|[A-Za-z]:/)`)
)

// escape uses brackets, as a backslash in stackrun.yaml stands for a slash.
func escape(p string) string {
	if rest, ok := strings.CutPrefix(p, "!"); ok {
		p = "?" + rest
	}
	return special.ReplaceAllString(p, "[$0]")
}

// locate returns where a path that a manifest gives leads from dir, or warns that
// a checkout has nothing there.
func (w *walk) locate(manifest, dir, relative string) (string, bool) {
	if !w.spend(stepsToVisit) {
		return "", false
	}
	slashed := strings.ReplaceAll(relative, `\`, "/")
	target, inside, err := w.tree.Resolve(dir, slashed)
	if err != nil {
		w.warn(manifest, 0, "the path %q cannot be followed (%v); correct it", relative, err)
		return "", false
	}
	if !inside || foreign.MatchString(slashed) {
		w.warn(manifest, 0, "the path %q leaves the repository, so a run will not find it; move it inside, or depend on a published version", relative)
		return "", false
	}
	if len(w.tree.Under(target)) > 0 {
		return target, true
	}
	for above := range upwards(target) {
		if entries := w.tree.Under(above); len(entries) == 1 && entries[0].Path == above && entries[0].Mode == selection.Submodule {
			return above, true
		}
	}
	// What is missing beside the manifest is generated, as Pulumi's sdks folder is.
	if !within(dir, target) {
		w.warn(manifest, 0, "the path %q is not in the repository; correct it, unless a hook builds it", relative)
	}
	return "", false
}

// use locates a path and watches it.
func (w *walk) use(manifest, dir, relative string) (string, bool) {
	target, ok := w.locate(manifest, dir, relative)
	if ok {
		w.watch(target)
	}
	return target, ok
}
