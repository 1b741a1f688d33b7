package selection

import "errors"

// Contents is where a tree's files come from, if getting them takes a request.
type Contents interface {
	// Has reports whether a file can be read without a request.
	Has(Entry) bool
	// Fetch gets files in one request, or returns [ErrTooLarge].
	Fetch([]Entry) error
}

// ErrTooLarge means that some files are more than may be held in memory.
var ErrTooLarge = errors.New("the files are too large")

// From tells the tree where its files come from, and returns it.
func (t *Tree) From(contents Contents) *Tree {
	t.contents = contents
	return t
}

// Lacks returns the file at p, following links, if reading it would take a request.
func (t *Tree) Lacks(p string) (Entry, bool) {
	if t.contents == nil {
		return Entry{}, false
	}
	resolved, err := t.resolve(p)
	e, found := t.entry(resolved)
	return e, err == nil && found && e.Mode != Submodule && !t.contents.Has(e)
}

// Fetch gets files that the tree lacks, together.
func (t *Tree) Fetch(entries []Entry) error {
	if t.contents == nil || len(entries) == 0 {
		return nil
	}
	return t.contents.Fetch(entries)
}

// overlay is the files of a tree that [Tree.Changed] has made of two.
type overlay struct{ base, changes *Tree }

// owner prefers the base, whose files others have asked for already.
func (o overlay) owner(e Entry) *Tree {
	if own, _ := o.base.entry(e.Path); own == e {
		return o.base
	}
	return o.changes
}

func (o overlay) read(e Entry) ([]byte, error) { return o.owner(e).read(e) }

func (o overlay) Has(e Entry) bool {
	contents := o.owner(e).contents
	return contents == nil || contents.Has(e)
}

func (o overlay) Fetch(entries []Entry) error {
	wanted := map[*Tree][]Entry{}
	for _, e := range entries {
		wanted[o.owner(e)] = append(wanted[o.owner(e)], e)
	}
	return errors.Join(o.base.Fetch(wanted[o.base]), o.changes.Fetch(wanted[o.changes]))
}
