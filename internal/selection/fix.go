package selection

import (
	"maps"
	"slices"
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
	// Marks identify the commits after a cherry-pick or a rebase, and Files their result
	// after a squash. Each is empty if it would be too long, and so proves nothing.
	Marks []string          `json:"marks,omitempty"`
	Files map[string]string `json:"files,omitempty"`
}

// NewFix describes a commit, whose tree is given, against the head of a branch.
func NewFix(h *History, commit string, tree *Tree, head string) (Fix, error) {
	fix := Fix{Commit: commit}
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
			fix.Marks = append(fix.Marks, c.mark())
		}
		for file := range changed {
			entry, _ := tree.entry(file)
			files[file] = entry.Hash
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
	marks := map[string]bool{}
	for _, c := range commits {
		marks[c.mark()] = true
	}
	if len(f.Marks) > 0 && !slices.ContainsFunc(f.Marks, func(mark string) bool { return !marks[mark] }) {
		return true
	}
	for file, hash := range f.Files {
		if entry, _ := tree.entry(file); entry.Hash != hash {
			return false
		}
	}
	return len(f.Files) > 0
}
