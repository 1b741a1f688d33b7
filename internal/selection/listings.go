package selection

import (
	"path"
	"slices"
	"strings"
)

// shows reports whether a file is enough for its name, and those of its folders, to count in a listing.
func (s Sight) shows(file string) bool {
	return !IsSettings(file) && !slices.ContainsFunc(s.Target.Settings.Ignore, func(pattern string) bool { return covers(pattern, file) })
}

// namesOf returns the paths of the names in listed folders that some files are at or under, each with those files.
func (s Sight) namesOf(files map[string]string) map[string][]string {
	names := map[string][]string{}
	for _, learned := range s.Uses.Learned {
		if !learned.IsListing() {
			continue
		}
		prefix := strings.TrimPrefix(string(learned), "./")
		for file := range files {
			if rest, under := strings.CutPrefix(file, prefix); under && s.shows(file) {
				name, _, _ := strings.Cut(rest, "/")
				name = path.Join(prefix, name)
				names[name] = append(names[name], file)
			}
		}
	}
	return names
}

// presence reports whether each of two commits has a name. The first is "" before a first commit.
func (h *History) presence(before, after, name string, s Sight) (was, is bool, err error) {
	if before != "" {
		was, err = h.Holds(before, name, s.shows)
	}
	if err == nil {
		is, err = h.Holds(after, name, s.shows)
	}
	return was, is, err
}

// Relisting returns those of a commit's changed files by which a name comes to a listed folder, or
// goes from it. [Target.IsCode] cannot tell that of a file further down.
func (h *History) Relisting(c Commit, files map[string]string, s Sight) (map[string]bool, error) {
	relisting := map[string]bool{}
	for name, under := range s.namesOf(files) {
		was, is, err := h.presence(c.parent(), c.ID, name, s)
		if err != nil {
			return nil, err
		}
		for _, file := range under {
			if was != is {
				relisting[file] = true
			}
		}
	}
	return relisting, nil
}
