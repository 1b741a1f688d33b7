package selection

import (
	"bytes"
	"path"
	"regexp"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
)

var nameLine = regexp.MustCompile(`(?m)^name:.*$`)

// Resembles reports whether most of the files in a folder of one tree are in a folder of
// another, as they are after a project has been moved and renamed.
func Resembles(old *Tree, oldDir string, now *Tree, dir string) bool {
	contents := func(t *Tree, dir string) (found []string) {
		for _, e := range t.under(dir) {
			if slices.Contains(config.ProjectFileNames, path.Base(e.Path)) {
				text, _ := t.read(e)
				e.Hash = string(bytes.TrimSpace(nameLine.ReplaceAll(text, nil)))
			}
			found = append(found, e.Hash)
		}
		slices.Sort(found)
		return found
	}
	before, after, kept := contents(old, oldDir), contents(now, dir), 0
	for _, content := range before {
		if _, has := slices.BinarySearch(after, content); has {
			kept++
		}
	}
	return 2*kept > len(before)
}
