package workspace

import (
	"errors"
	"maps"
	"path"
	"slices"

	"github.com/stackrun/stackrun/internal/selection"
)

// Limits on the work that a commit's manifests can ask of the server.
const (
	// maxRounds bounds the requests. One is made for each level of dependencies.
	maxRounds = 30
	// maxSteps is a few seconds of work. A step is a dependency, a file's name that is
	// looked at, or bytesPerStep that are parsed.
	maxSteps     = 10_000_000
	bytesPerStep = 32
)

// Derived is what a project's manifests say that it uses.
type Derived struct {
	// Patterns are few enough to be stored.
	Patterns []string
	// Partial is true if a limit was met before every manifest had been read.
	Partial bool
}

// Deriver finds the needs of projects in a tree whose files have to be fetched. It walks
// them all with the files at hand, fetches in one request those that were missed, and
// walks again. It is not safe for concurrent use.
type Deriver struct {
	repo   *Repo
	rounds int
	known  map[selection.Project]Derived
}

// NewDeriver returns the Deriver of a tree.
func NewDeriver(tree *selection.Tree) *Deriver {
	repo := New(tree)
	repo.lacking = map[selection.Entry]bool{}
	return &Deriver{repo: repo, known: map[selection.Project]Derived{}}
}

// Derive returns what a project uses. Prepare saves it any request.
func (d *Deriver) Derive(p selection.Project) (Derived, error) {
	err := d.Prepare([]selection.Project{p})
	return d.known[p], err
}

// Prepare works out the needs of some projects together.
func (d *Deriver) Prepare(projects []selection.Project) error {
	projects = slices.DeleteFunc(slices.Clone(projects), func(p selection.Project) bool {
		_, known := d.known[p]
		return known
	})
	for {
		found := make(map[selection.Project]Derived, len(projects))
		for _, p := range projects {
			found[p] = Derived{Patterns: patternsOf(d.repo.Needs(p))}
		}
		again, err := d.fetch()
		if err != nil {
			return err
		}
		if again {
			continue
		}
		for p, derived := range found {
			derived.Partial = len(d.repo.lacking) > 0 || d.repo.steps > maxSteps
			d.known[p] = derived
		}
		return nil
	}
}

// fetch gets the files that were missed, and reports whether there are new ones to read.
func (d *Deriver) fetch() (bool, error) {
	old := d.repo
	if len(old.lacking) == 0 || d.rounds >= maxRounds || old.steps > maxSteps {
		return false, nil
	}
	err := old.tree.Fetch(slices.Collect(maps.Keys(old.lacking)))
	if errors.Is(err, selection.ErrTooLarge) {
		d.rounds = maxRounds
		return false, nil
	} else if err != nil {
		return false, err
	}
	// Any answer may rest on a file that was missed, except a project file that was read.
	d.repo = New(old.tree)
	d.rounds++
	d.repo.lacking = map[selection.Entry]bool{}
	d.repo.steps = old.steps
	d.repo.pulumi = old.pulumi
	maps.DeleteFunc(d.repo.pulumi.known, func(_ string, f *pulumiFile) bool { return f == nil })
	return true, nil
}

// spend counts work, and reports whether it may be done. Only the server has a limit.
func (r *Repo) spend(steps int) bool {
	r.steps += steps
	return r.lacking == nil || r.steps <= maxSteps
}

// patternsOf returns the needs' patterns, or whole folders for them if they are too many.
func patternsOf(needs []Need) (patterns []string) {
	for _, need := range needs {
		patterns = append(patterns, need.Pattern)
	}
	if selection.Fit(patterns) {
		return patterns
	}
	paths := make([]selection.Path, len(needs))
	for i, need := range needs {
		paths[i] = selection.Whole(need.base)
		if need.Pattern == escape(need.base) {
			paths[i] = selection.Path(need.base)
		}
	}
	patterns = nil
	for _, p := range selection.Collapse(paths) {
		if p.IsWhole() {
			patterns = append(patterns, path.Join(escape(p.Name()), "**"))
		} else {
			patterns = append(patterns, escape(p.Name()))
		}
	}
	return patterns
}
