package selection

import (
	"errors"
	"path"
)

// Under returns the file at p, or every file in the folder p, sorted. The caller
// must not change them.
func (t *Tree) Under(p string) []Entry { return t.under(p) }

// Content returns the content of the file at p, following links. A link that
// leaves the repository is not found.
func (t *Tree) Content(p string) (content []byte, found bool, err error) {
	content, found, err = t.file(p)
	if errors.Is(err, errLeaves) {
		return nil, false, nil
	}
	return content, found, err
}

// Resolve returns where a path that is written in dir leads, with links followed.
// The result need not exist.
func (t *Tree) Resolve(dir, relative string) (resolved string, inside bool, err error) {
	resolved, err = t.resolveFrom(dir, relative)
	if errors.Is(err, errLeaves) {
		return "", false, nil
	}
	return resolved, err == nil, err
}

// ConfigFile returns the path of a stack's Pulumi.<stack>.yaml, or "" if it has none.
func (t *Tree) ConfigFile(p Project, stack string) string {
	for _, extension := range []string{".yaml", ".yml"} {
		if e, ok := t.entry(path.Join(p.ConfigDir, "Pulumi."+stack+extension)); ok {
			return e.Path
		}
	}
	return ""
}

// Covers reports whether a pattern of watch or ignore applies to a file.
func Covers(pattern, file string) bool { return covers(pattern, file) }
