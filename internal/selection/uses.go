package selection

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/stackrun/stackrun/internal/config"
)

// Uses is what a stack uses of its repository besides its own folders and its watch.
type Uses struct {
	// Derived are the patterns that follow from the manifests of a commit.
	Derived []string
	// Learned is what runs have read.
	Learned []Path
}

// usePart names the digest of one pattern or path, of which many stacks share a few.
type usePart struct {
	pattern string
	path    Path
	ignore  string
}

// TakeUses computes [Fingerprint.Uses]. What has no file in the tree, or only ignored
// ones, adds nothing, and the digest of nothing is "".
func TakeUses(t *Tree, uses Uses, ignore []string) (string, error) {
	ignored := strings.Join(ignore, "\x00")
	var parts []usePart
	for _, pattern := range uses.Derived {
		parts = append(parts, usePart{pattern: pattern, ignore: ignored})
	}
	for _, p := range uses.Learned {
		parts = append(parts, usePart{path: p, ignore: ignored})
	}
	var all []byte
	for _, part := range parts {
		sum, known := t.parts[part]
		if !known {
			var err error
			if sum, err = t.digestPart(part, ignore); err != nil {
				return "", err
			}
			t.parts[part] = sum
		}
		all = append(all, sum...)
	}
	if len(all) == 0 {
		return "", nil
	}
	return digest(all), nil
}

func (t *Tree) digestPart(part usePart, ignore []string) (string, error) {
	w := watchSet{t, ignore, map[string]Entry{}}
	var err error
	switch p := part.path; {
	case p.IsListing():
		return w.digestNames(p.Name()), nil
	case p.IsWhole():
		err = w.add(p.Name(), counts)
	case p != "":
		// A run that opens a link opens its target, so that is on record by itself.
		if e, found := t.entry(string(p)); found && counts(e) && !w.ignored(e) {
			w.files[e.Path] = e
		}
	default:
		base := strings.TrimSuffix(part.pattern, "/**")
		if strings.ContainsAny(base, `*?[{\`) {
			base, _ = doublestar.SplitPattern(part.pattern)
		}
		err = w.add(base, func(e Entry) bool { return counts(e) && covers(part.pattern, e.Path) })
	}
	if err != nil || len(w.files) == 0 {
		return "", err
	}
	return digestFiles(Project{}, w.sorted()), nil
}

// digestNames covers the names in a folder, and nothing of what they hold.
func (w watchSet) digestNames(dir string) string {
	names := map[string]bool{}
	for _, e := range w.tree.under(dir) {
		name, _, _ := strings.Cut(strings.TrimPrefix(e.Path, dir+"/"), "/")
		if !names[name] && counts(e) && !w.ignored(e) {
			names[name] = true
		}
	}
	if len(names) == 0 {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", dir, slices.Sorted(maps.Keys(names))))
	return shorten(sum[:])
}

func counts(e Entry) bool { return !IsSettings(e.Path) }

// IsSettings reports whether a file is stackrun.yaml, its schema or some stack's
// Pulumi.<stack>.yaml. These lie among code that stacks share, and are meant for one of
// them, so a stack watches another's only if its watch says so.
func IsSettings(file string) bool {
	_, isConfig := stackOfConfigFile(file)
	return isConfig || slices.Contains(config.FileNames, file) || file == config.SchemaFile
}

// Differences returns the files that two trees do not have alike, sorted.
func Differences(a, b *Tree) []Path {
	set := Paths{}
	for _, pair := range [][2]*Tree{{a, b}, {b, a}} {
		for _, e := range pair[0].entries {
			if other, _ := pair[1].entry(e.Path); other != e {
				set[Path(e.Path)] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(set))
}
