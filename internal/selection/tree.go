// Package selection decides, from Git's trees and refs alone, which commit each stack
// follows, whether that commit changes anything for it, and whether it was renamed. It
// does no I/O of its own and gives the same answer for the same input.
package selection

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"sort"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
)

// Mode is the kind of a tree entry, as Git numbers it.
type Mode uint32

// The kinds of entry.
const (
	File       Mode = 0o100644
	Executable Mode = 0o100755
	Symlink    Mode = 0o120000
	Submodule  Mode = 0o160000
)

// Entry is a file of a commit.
type Entry struct {
	Path string
	Mode Mode
	Hash string
}

// Tree is the files of one commit. It is not safe for concurrent use.
type Tree struct {
	// Subject and Author are the commit's first line and its author, if it comes from Git.
	Subject, Author string

	entries []Entry
	read    func(Entry) ([]byte, error)
	// contents is nil if every file is at hand.
	contents Contents
	// projects and parts keep answers that many stacks ask for.
	projects map[string]Project
	parts    map[usePart]string
}

// NewTree returns the tree of the given entries, whose contents read returns.
func NewTree(entries []Entry, read func(Entry) ([]byte, error)) *Tree {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Path, b.Path) })
	return &Tree{entries: entries, read: read, projects: map[string]Project{}, parts: map[usePart]string{}}
}

// Changed returns the tree with the changes made that lead from one other tree to
// another. Where both sides changed a file it has the latter's, which is enough to
// tell which stacks a merge touches without merging any contents.
func (t *Tree) Changed(from, to *Tree) *Tree {
	var entries []Entry
	for _, e := range t.entries {
		before, _ := from.entry(e.Path)
		if after, _ := to.entry(e.Path); before == after {
			entries = append(entries, e)
		}
	}
	for _, e := range to.entries {
		if before, _ := from.entry(e.Path); before != e {
			entries = append(entries, e)
		}
	}
	both := overlay{t, to}
	return NewTree(entries, both.read).From(both)
}

// Differs reports whether another tree has something else at a path.
func (t *Tree) Differs(other *Tree, p string) bool {
	own, _ := t.entry(p)
	theirs, _ := other.entry(p)
	return own != theirs
}

// Needed reports whether this package is likely to read an entry's content, so
// that a caller can fetch all such entries in one request.
func Needed(e Entry) bool {
	return e.Mode == Symlink || e.Mode != Submodule &&
		(slices.Contains(config.FileNames, e.Path) || slices.Contains(config.ProjectFileNames, path.Base(e.Path)))
}

func (t *Tree) from(p string) []Entry {
	return t.entries[sort.Search(len(t.entries), func(i int) bool { return t.entries[i].Path >= p }):]
}

func (t *Tree) entry(p string) (Entry, bool) {
	if rest := t.from(p); len(rest) > 0 && rest[0].Path == p {
		return rest[0], true
	}
	return Entry{}, false
}

// under returns the file at p, or every file in the folder p.
func (t *Tree) under(p string) []Entry {
	if p == "." {
		return t.entries
	}
	if e, ok := t.entry(p); ok {
		return []Entry{e}
	}
	// '0' is the character after '/'.
	rest := t.from(p + "/")
	return rest[:len(rest)-len(t.from(p+"0"))]
}

// errLeaves means that a path does not lead to a place in the repository.
var errLeaves = errors.New("leaves the repository")

// resolve follows the symbolic links in a path, as the file system will in the
// checkout. The result need not exist.
func (t *Tree) resolve(p string) (string, error) {
	const mostLinks = 40
	if path.IsAbs(p) {
		return "", errLeaves
	}
	done, rest := ".", strings.Split(p, "/")
	leaves := errLeaves
	for links := 0; len(rest) > 0; {
		next := path.Join(done, rest[0])
		rest = rest[1:]
		if config.Leaves(next) {
			return "", leaves
		}
		e, ok := t.entry(next)
		if !ok || e.Mode != Symlink {
			done = next
			continue
		}
		target, err := t.read(e)
		if err != nil {
			return "", err
		}
		leaves = fmt.Errorf("%w through the symlink %q", errLeaves, next)
		links++
		if links > mostLinks || path.IsAbs(string(target)) {
			return "", leaves
		}
		rest = append(strings.Split(string(target), "/"), rest...)
	}
	return done, nil
}

// file returns the content of the file at p, following links.
func (t *Tree) file(p string) (content []byte, found bool, err error) {
	resolved, err := t.resolve(p)
	if err != nil {
		return nil, false, err
	}
	e, ok := t.entry(resolved)
	if !ok || e.Mode == Submodule {
		return nil, false, nil
	}
	content, err = t.read(e)
	return content, err == nil, err
}
