package selection

import (
	"fmt"
	"maps"
	"time"
)

// Bounds on a [Fix], which is stored in its stack's record.
const (
	maxMarks    = 50
	maxFixFiles = 50
)

// Fix describes the commits that a hotfix has and its stack's branch lacked. It is enough to
// recognise them on the branch later, when the hotfix's own branch may have been deleted.
type Fix struct {
	Commit string `json:"commit,omitempty"`
	// Marks identify the commits after a cherry-pick or a rebase, each with when it was committed.
	// Files are their result, for a squash. Each is empty if it would be too long, and so proves nothing.
	Marks map[string]time.Time `json:"marks,omitempty"`
	Files map[string]string    `json:"files,omitempty"`
}

// NewFix describes a commit, whose tree is given, against the head of a branch.
func NewFix(h *History, commit string, tree *Tree, head string) (Fix, error) {
	fix := Fix{Commit: commit, Marks: map[string]time.Time{}}
	commits, whole := h.Only(commit, head)
	if !whole || len(commits) > maxMarks {
		return fix, nil
	}
	files := map[string]string{}
	for _, c := range commits {
		changed, _, err := h.Changes(c)
		if err != nil {
			return fix, err
		}
		if len(changed) > 0 {
			fix.Marks[c.mark()] = c.Committed.UTC()
		}
		for file := range changed {
			files[file] = tree.version(file)
		}
	}
	if len(files) <= maxFixFiles && Fit(pathsOf(files)) {
		fix.Files = files
	}
	return fix, nil
}

func pathsOf(files map[string]string) (paths []Path) {
	for file := range maps.Keys(files) {
		paths = append(paths, Path(file))
	}
	return paths
}

// In reports whether a head, whose tree is given, contains the fix.
func (f Fix) In(h *History, head string, tree *Tree) bool {
	commits, _ := h.walk([]string{head}, nil)
	if _, merged := commits[f.Commit]; merged {
		return true
	}
	// Amending a commit keeps its mark, so a copy that is older than the commit may be of its first form.
	lacking := maps.Clone(f.Marks)
	for _, c := range commits {
		if !c.Committed.Before(f.Marks[c.mark()]) {
			delete(lacking, c.mark())
		}
	}
	if len(f.Marks) > 0 && len(lacking) == 0 {
		return true
	}
	for file, version := range f.Files {
		if tree.version(file) != version {
			return false
		}
	}
	return len(f.Files) > 0
}

// version identifies a file's content and mode, or that there is no such file.
func (t *Tree) version(file string) string {
	entry, _ := t.entry(file)
	return fmt.Sprintf("%o %s", entry.Mode, entry.Hash)
}
