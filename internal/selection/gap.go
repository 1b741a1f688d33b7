package selection

import (
	"cmp"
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

// Sight is what a stack sees of a repository: its code, and the names in the folders that it lists.
type Sight struct {
	Target Target
	Uses   Uses
	// OwnConfig adds its Pulumi.<stack>.yaml.
	OwnConfig bool
}

// Lack is what one commit lacks of another, in some [Sight].
type Lack struct {
	// Differs is true if anything in sight differs, whichever side has changed it.
	Differs bool
	// Commits has the newest first.
	Commits []Commit
	// Short is true if a longer history could show more. Cut is true if there may be
	// more that none would, because the repository is too large to compare them all.
	Short, Cut bool
}

// Lacking returns the commits that lead to head and not to base, and that change something in sight
// in which the two differ. It leaves out what has reached base another way: by a copy of the commit,
// as after a cherry-pick, or by the same content, as after a squash.
func (h *History) Lacking(base, head string, sight Sight) (Lack, error) {
	files, err := h.Differing(base, head)
	if err != nil {
		return Lack{}, err
	}
	g := gap{History: h, sight: sight, base: base, head: head, changes: map[string]map[string]string{}}
	if g.differing, err = g.seen(base, head, files, nil); err != nil || len(g.differing) == 0 {
		return Lack{}, err
	}
	g.own, _ = h.Only(head, base)
	g.others, _ = h.Only(base, head)
	lack := Lack{Differs: true, Cut: true}
	if g.read(g.others) {
		lack.Cut = !g.read(g.own)
		lack.Commits, lack.Short = g.lacking()
	}
	return lack, nil
}

// gap is the work of [History.Lacking]. A listed name that comes or goes counts as a file here.
type gap struct {
	*History
	sight      Sight
	base, head string
	// differing has head's version of each file in sight in which the two differ.
	differing map[string]string
	// own are the commits that only head has, and others those that only base has.
	own, others []Commit
	// changes has the versions that each of them gives to those files. A merge is set against its first parent.
	changes map[string]map[string]string
}

// seen returns what is in sight of the files in which two commits differ, and among some if those are given.
func (g gap) seen(before, after string, files, among map[string]string) (map[string]string, error) {
	wanted := func(file string) bool {
		_, found := among[file]
		return found || among == nil
	}
	seen := map[string]string{}
	for file, version := range files {
		if t := g.sight.Target; wanted(file) && (t.reads(file, g.sight.Uses) || (g.sight.OwnConfig && t.IsOwnConfig(file))) {
			seen[file] = version
		}
	}
	for name := range g.sight.namesOf(files) {
		if !wanted(name + "/") {
			continue
		}
		was, is, err := g.presence(before, after, name, g.sight)
		if err != nil {
			return nil, err
		}
		if was != is {
			seen[name+"/"] = map[bool]string{true: "listed"}[is]
		}
	}
	return seen, nil
}

// read notes the changes of some commits, and reports whether it has come to their end.
func (g gap) read(commits []Commit) bool {
	for _, c := range commits {
		if c.parent() != "" && g.Commits[c.parent()].ID == "" {
			continue
		}
		files, err := g.Changed(c.ID)
		if err == nil {
			g.changes[c.ID], err = g.seen(c.parent(), c.ID, files, g.differing)
		}
		if err != nil {
			return false
		}
	}
	return true
}

func (g gap) lacking() (commits []Commit, short bool) {
	twins := map[string][]Commit{}
	for _, c := range g.others {
		twins[c.mark()] = append(twins[c.mark()], c)
	}
	since, meetings := map[string][]string{}, g.meetings()
	for file := range g.differing {
		meeting := cmp.Or(meetings[file], g.base)
		since[meeting] = append(since[meeting], file)
	}
	lacks, horizon := map[string]bool{}, g.horizon(g.base)
	for meeting, files := range since {
		had, _ := g.walk([]string{g.base, meeting}, nil)
		later, whole := g.walk([]string{g.head}, had)
		short = short || !whole
		for _, c := range later {
			// One that is older than all that is known of base may well be among the rest of it.
			if lacks[c.ID] || len(c.Parents) > 1 || (!whole && c.Committed.Before(horizon)) {
				continue
			}
			lacks[c.ID] = slices.ContainsFunc(files, func(file string) bool {
				_, changed := g.changes[c.ID][file]
				return changed && !slices.ContainsFunc(twins[c.mark()], func(twin Commit) bool { return g.copies(twin, c, file) })
			})
		}
	}
	return slices.DeleteFunc(slices.Clone(g.own), func(c Commit) bool { return !lacks[c.ID] }), short
}

// meetings returns, for each file that has one, the commit of head's at which the two sides last had it alike.
func (g gap) meetings() map[string]string {
	type version struct{ file, content string }
	had := map[version]time.Time{}
	// The sides had these in common before any that only base has.
	for file, content := range g.atFork() {
		had[version{file, content}] = time.Time{}
	}
	for _, c := range slices.Backward(g.others) {
		for file, content := range g.changes[c.ID] {
			had[version{file, content}] = c.Committed
		}
	}
	meetings, made := map[string]string{}, map[string]time.Time{}
	for _, c := range g.own {
		for file, content := range g.changes[c.ID] {
			// A version is as old as its first appearance, so going back to an older one is a change to promote.
			at, shared := had[version{file, content}]
			if c.Committed.Before(at) {
				at = c.Committed
			}
			if shared && (meetings[file] == "" || at.After(made[file])) {
				meetings[file], made[file] = c.ID, at
			}
		}
	}
	return meetings
}

// atFork returns the files' versions in the newest commit that both sides have.
// It has none if that cannot be read, and more commits then count.
func (g gap) atFork() map[string]string {
	shared, _ := g.walk([]string{g.base}, nil)
	for _, c := range g.others {
		delete(shared, c.ID)
	}
	if len(shared) == 0 {
		return nil
	}
	fork := slices.MaxFunc(slices.Collect(maps.Values(shared)), func(a, b Commit) int {
		if order := a.Committed.Compare(b.Committed); order != 0 {
			return order
		}
		return cmp.Or(g.generations(a.ID, shared)-g.generations(b.ID, shared), cmp.Compare(a.ID, b.ID))
	})
	files, err := g.Differing(g.head, fork.ID)
	if err != nil {
		return nil
	}
	changed, err := g.seen(g.head, fork.ID, files, g.differing)
	if err != nil {
		return nil
	}
	versions := maps.Clone(g.differing)
	for file, content := range changed {
		// A version does not show a file's mode, which may be all that differs.
		if versions[file] = content; content == g.differing[file] {
			delete(versions, file)
		}
	}
	return versions
}

// copies reports whether a twin, which has a commit's author, time and subject, makes that commit's change
// to a file. An amended commit keeps all those, and makes something else of the same text.
func (g gap) copies(twin, c Commit, file string) bool {
	changes, known := g.changes[twin.ID]
	content, changed := changes[file]
	switch {
	case !known, changed && content == g.changes[c.ID][file]:
		return true
	case !changed, twin.parent() == "", c.parent() == "":
		return false
	}
	before, err := g.Differing(twin.parent(), c.parent())
	_, otherText := before[file]
	return err == nil && otherText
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
