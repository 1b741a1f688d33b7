package selection

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/stackrun/stackrun/internal/config"
)

// Path is something that a run read: a file (a/b), the names in a folder (a/), or all
// that is under a folder (a/**). Unlike a pattern, it has no other special character.
type Path string

// Everything is the whole repository.
const Everything Path = "**"

// Listing returns the path that stands for the names in a folder.
func Listing(dir string) Path { return Path(dir + "/") }

// Whole returns the path that stands for all that is under a folder.
func Whole(dir string) Path { return Path(path.Join(dir, string(Everything))) }

// IsListing reports whether the path stands for the names in a folder.
func (p Path) IsListing() bool { return strings.HasSuffix(string(p), "/") }

// IsWhole reports whether the path stands for all that is under a folder.
func (p Path) IsWhole() bool { return p == Everything || strings.HasSuffix(string(p), "/**") }

// Name returns the file or the folder.
func (p Path) Name() string {
	if p.IsWhole() {
		return path.Dir(string(p))
	}
	return strings.TrimSuffix(string(p), "/")
}

// Valid reports whether the path is clean, and inside the repository.
func (p Path) Valid() bool {
	name := p.Name()
	return name == path.Clean(name) && !path.IsAbs(name) && !config.Leaves(name) && p != "."
}

// folder returns the innermost folder that holds all of the path.
func (p Path) folder() string {
	if p.IsWhole() || p.IsListing() {
		return p.Name()
	}
	return path.Dir(string(p))
}

// Paths is a set of paths.
type Paths map[Path]bool

// Covers reports whether the set has a path, or the whole of a folder that holds it.
func (set Paths) Covers(p Path) bool { return set[p] || set.encloses(p) }

func (set Paths) encloses(p Path) bool {
	for dir := p.Name(); ; dir = path.Dir(dir) {
		if whole := Whole(dir); whole != p && set[whole] {
			return true
		}
		if dir == path.Dir(dir) {
			return false
		}
	}
}

// Limits on a list of paths, which is stored in a stack's record. Each costs its length
// and pathCost, so there are at most MaxPaths.
const (
	MaxPaths   = pathBudget / pathCost
	pathBudget = 16_000
	pathCost   = 50
	longest    = 500
)

// Fit reports whether some paths or patterns can be stored as they are.
func Fit[T ~string](paths []T) bool { return cost(paths) <= pathBudget }

func cost[T ~string](paths []T) (sum int) {
	for _, p := range paths {
		sum += len(p) + pathCost
	}
	return sum
}

// Collapse returns a sorted list that covers all of some valid paths and can be stored.
// Where they are too many, whole folders take their place: the deepest first, and of
// those the fullest.
func Collapse(paths []Path) []Path {
	set, deepest := Paths{}, 0
	for _, p := range paths {
		// JSON would garble a name that is not UTF-8.
		for len(p) > longest || !utf8.ValidString(string(p)) {
			p = Whole(path.Dir(p.Name()))
		}
		set[p], deepest = true, max(deepest, strings.Count(string(p), "/"))
	}
	maps.DeleteFunc(set, func(p Path, _ bool) bool { return set.encloses(p) })
	total := cost(slices.Collect(maps.Keys(set)))
	for depth := deepest; total > pathBudget; depth-- {
		if depth == 0 {
			return []Path{Everything}
		}
		for _, g := range groupsAt(set, depth) {
			if total <= pathBudget || len(g.paths) == 1 {
				break
			}
			for _, p := range g.paths {
				delete(set, p)
			}
			set[g.whole] = true
			total += cost([]Path{g.whole}) - cost(g.paths)
		}
	}
	return slices.Sorted(maps.Keys(set))
}

// group is the paths that one whole folder would replace.
type group struct {
	whole Path
	paths []Path
}

// groupsAt returns a group for each folder of a depth, the largest first.
func groupsAt(set Paths, depth int) []group {
	under := map[Path][]Path{}
	for p := range set {
		if parts := strings.Split(p.folder(), "/"); len(parts) >= depth && parts[0] != "." {
			whole := Whole(path.Join(parts[:depth]...))
			under[whole] = append(under[whole], p)
		}
	}
	groups := make([]group, 0, len(under))
	for whole, paths := range under {
		groups = append(groups, group{whole, paths})
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Or(len(b.paths)-len(a.paths), cmp.Compare(a.whole, b.whole)) })
	return groups
}
