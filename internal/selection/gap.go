package selection

import (
	"maps"
	"path"
	"slices"
	"time"
)

// IsOwnConfig reports whether a file is the target's Pulumi.<stack>.yaml.
func (t Target) IsOwnConfig(file string) bool {
	stack, isConfig := stackOfConfigFile(file)
	return isConfig && stack == t.Settings.ShortName() && path.Dir(file) == t.ConfigDir
}

// Lacking returns the commits that lead to head and not to base, and that change a wanted file,
// newest first. It leaves out those of which base has a copy, as after a cherry-pick. whole is
// false if there may be more.
func (h *History) Lacking(base, head string, wanted func(file string) bool) (lacking []Commit, whole bool, err error) {
	commits, whole := h.Only(head, base)
	others, _ := h.Only(base, head)
	copied := map[string]bool{}
	for _, commit := range others {
		copied[commit.mark()] = true
	}
	horizon := h.horizon(base)
	for _, commit := range commits {
		// One that is older than all that is known of base may well be among the rest of it.
		if copied[commit.mark()] || (!whole && commit.Committed.Before(horizon)) {
			continue
		}
		files, _, err := h.Changes(commit)
		if err != nil {
			return lacking, false, err
		}
		if slices.ContainsFunc(slices.Collect(maps.Keys(files)), wanted) {
			lacking = append(lacking, commit)
		}
	}
	return lacking, whole, nil
}

// horizon returns the time before which the history may lack ancestors of a head, or zero if it has all.
func (h *History) horizon(head string) (horizon time.Time) {
	ancestors, _ := h.walk([]string{head}, nil)
	for _, commit := range ancestors {
		if commit.Committed.After(horizon) && slices.ContainsFunc(commit.Parents, func(id string) bool { return h.Commits[id].ID == "" }) {
			horizon = commit.Committed
		}
	}
	return horizon
}
