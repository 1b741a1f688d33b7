package workspace

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// stepsToMatch is about what it takes to try a glob.
const stepsToMatch = 4

// members returns the folders of a workspace: those under root that have a manifest
// and match a glob. A glob that starts with ! leaves folders out, wherever it stands.
func (r *Repo) members(root, manifest string, globs []string) []string {
	var dirs []string
	for _, e := range r.tree.Under(root) {
		if !r.spend(1) {
			break
		}
		dir := path.Dir(e.Path)
		if path.Base(e.Path) == manifest && dir != root && !strings.Contains("/"+e.Path, "/node_modules/") && r.spend(stepsToMatch*len(globs)) && isMember(root, dir, globs) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

func isMember(root, dir string, globs []string) bool {
	member, root := false, escape(root)
	for _, glob := range globs {
		glob, negated := strings.CutPrefix(glob, "!")
		if matches, _ := doublestar.Match(path.Join(root, glob), dir); matches && negated {
			return false
		} else if matches {
			member = true
		}
	}
	return member
}
