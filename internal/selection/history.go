package selection

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"time"
)

// Commit is one commit of a [History].
type Commit struct {
	ID      string
	Parents []string
	Subject string
	// Author and Authored survive a cherry-pick and a rebase. Committed orders commits.
	Author              string
	Authored, Committed time.Time
}

// mark identifies a commit's change, on whichever branch it has been copied to.
func (c Commit) mark() string {
	return digest(fmt.Appendf(nil, "%q %d %q", c.Author, c.Authored.Unix(), c.Subject))[:16]
}

// parent returns the first parent, or "".
func (c Commit) parent() string {
	if len(c.Parents) == 0 {
		return ""
	}
	return c.Parents[0]
}

// History is the latest commits of some heads. The oldest have parents that it lacks.
type History struct {
	Commits map[string]Commit
	// Changed returns the files that a commit changed, each with the hash of its new content,
	// or "" if it was deleted. It is asked only about a commit whose parent is here, or that has none.
	Changed func(commit string) (map[string]string, error)
	// Differing is Changed for what two commits, which are both here, do not have alike.
	Differing func(before, after string) (map[string]string, error)
	// Holds reports whether a commit has a wanted file at or under a path.
	Holds func(commit, path string, wanted func(file string) bool) (bool, error)
}

// Only returns the commits that lead to a head and to none of some others, newest first.
// whole is false if the history ends before they do.
func (h *History) Only(head string, others ...string) (commits []Commit, whole bool) {
	known, _ := h.walk(others, nil)
	found, whole := h.walk([]string{head}, known)
	commits = slices.SortedFunc(maps.Values(found), func(a, b Commit) int {
		if order := b.Committed.Compare(a.Committed); order != 0 {
			return order
		}
		return h.generations(b.ID, found) - h.generations(a.ID, found)
	})
	return commits, whole
}

// generations counts a commit's first parents within a set, to order commits of the same second.
func (h *History) generations(id string, within map[string]Commit) (n int) {
	for c, found := within[id]; found && len(c.Parents) > 0; c, found = within[c.Parents[0]] {
		n++
	}
	return n
}

// Leads reports whether a commit is a head or one of its ancestors.
func (h *History) Leads(commit, head string) bool {
	ancestors, _ := h.walk([]string{head}, nil)
	_, found := ancestors[commit]
	return found
}

func (h *History) walk(heads []string, stop map[string]Commit) (found map[string]Commit, whole bool) {
	found, whole = map[string]Commit{}, true
	for next := slices.Clone(heads); len(next) > 0; next = next[1:] {
		commit, here := h.Commits[next[0]]
		_, seen := found[next[0]]
		_, stopped := stop[next[0]]
		whole = whole && here
		if here && !seen && !stopped {
			found[commit.ID], next = commit, append(next, commit.Parents...)
		}
	}
	return found, whole
}

// Changes is [History.Changed] for any commit. A merge changes nothing by itself, and known
// is false for a commit at which the history ends.
func (h *History) Changes(c Commit) (files map[string]string, known bool, err error) {
	if len(c.Parents) > 1 {
		return nil, true, nil
	}
	if len(c.Parents) == 1 && h.Commits[c.Parents[0]].ID == "" {
		return nil, false, nil
	}
	files, err = h.Changed(c.ID)
	return files, err == nil, err
}

// IsCode reports whether a file is part of the code that the target deploys, as opposed
// to its config or to nothing of its own. Any file in a listed folder is, though only its name may count.
func (t Target) IsCode(file string, uses Uses) bool {
	return t.reads(file, uses) || (slices.Contains(uses.Learned, Listing(path.Dir(file))) && Sight{Target: t}.shows(file))
}

// reads is [Target.IsCode] for the files whose content counts.
func (t Target) reads(file string, uses Uses) bool {
	matches := func(pattern string) bool { return covers(pattern, file) }
	switch {
	case slices.ContainsFunc(t.Settings.Ignore, matches):
		return false
	case slices.ContainsFunc(t.Settings.Watch, matches):
		return true
	case IsSettings(file):
		return false
	}
	folders := Paths{}
	for _, dir := range []string{t.Dir, t.ProgramDir, t.ConfigDir} {
		if dir != "" {
			folders[Whole(dir)] = true
		}
	}
	for _, learned := range uses.Learned {
		folders[learned] = true
	}
	return folders.Covers(Path(file)) || slices.ContainsFunc(uses.Derived, matches)
}
