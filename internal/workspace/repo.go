// Package workspace reads the manifests and programs of a tree, to tell what a
// Pulumi project uses outside its own folder and what in it will not work in a
// task. It does no I/O of its own, runs no package manager, and parses each file
// once. What it cannot read is a warning, never a failure.
package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// Repo answers questions about one tree. It is not safe for concurrent use.
type Repo struct {
	tree     *selection.Tree
	warnings map[config.Problem]bool
	// lacking is set for a [Deriver]. It collects the files that are yet to be fetched,
	// which pass for missing meanwhile. steps counts the work so far.
	lacking map[selection.Entry]bool
	steps   int

	needs      memo[selection.Project, []Need]
	files      memo[string, []string]
	pulumi     memo[string, *pulumiFile]
	packages   memo[string, *packageJSON]
	nodeSpaces memo[string, *nodeWorkspace]
	goFiles    memo[string, *goManifest]
	goPackages memo[string, goPackage]
	pyprojects memo[string, *pyproject]
	uvSpaces   memo[string, map[string]string]
	pipFiles   memo[string, *[]requirement]
	msbuild    memo[string, *msbuildProject]
	hazards    memo[string, []hazard]
	hazardsIn  memo[string, []hazard]
}

// New returns the Repo of a tree.
func New(tree *selection.Tree) *Repo {
	return &Repo{tree: tree, warnings: map[config.Problem]bool{}}
}

// Warnings returns what has been found wrong with the tree's files so far, once each.
func (r *Repo) Warnings() []config.Problem {
	return slices.SortedFunc(maps.Keys(r.warnings), func(a, b config.Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
}

func (r *Repo) warn(file string, line int, format string, args ...any) {
	r.warnings[config.Problem{File: file, Line: line, Message: fmt.Sprintf(format, args...)}] = true
}

// memo keeps answers, since a thousand stacks share a few libraries.
type memo[K comparable, V any] struct{ known map[K]V }

func (m *memo[K, V]) get(key K, compute func() V) V {
	value, ok := m.known[key]
	if !ok {
		value = compute()
		if m.known == nil {
			m.known = map[K]V{}
		}
		m.known[key] = value
	}
	return value
}

// text returns a file as UTF-8 with LF line ends, whatever wrote it.
func (r *Repo) text(file string) (string, bool) {
	if e, lacks := r.tree.Lacks(file); lacks && r.lacking != nil {
		r.lacking[e] = true
		return "", false
	}
	if !r.spend(1) {
		return "", false
	}
	data, found, err := r.tree.Content(file)
	r.spend(len(data) / bytesPerStep)
	if err != nil {
		r.warn(file, 0, "cannot be read (%v), so it was not checked; make it readable", err)
	}
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n"), found
}

// load returns a parsed manifest, or nil if it is missing or broken.
func load[T any](r *Repo, cache *memo[string, *T], file string, parse func(text string, into *T) error) *T {
	return cache.get(file, func() *T {
		text, found := r.text(file)
		if !found {
			return nil
		}
		manifest := new(T)
		if err := parse(text, manifest); err != nil {
			cause, _, _ := strings.Cut(err.Error(), "\n")
			r.warn(file, 0, "cannot be parsed (%s); correct it", cause)
			return nil
		}
		return manifest
	})
}

// decodeYAML decodes a file's first document, within the limits on aliases.
func decodeYAML[T any](text string, into *T) error {
	if len(text) > config.MaxFileSize {
		return errors.New("it is larger than 1 MiB")
	}
	documents, problem := config.ReadDocuments("", []byte(text))
	if problem != nil {
		return fmt.Errorf("line %d: %s", problem.Line, problem.Message)
	}
	if len(documents) == 0 {
		return nil
	}
	return documents[0].Decode(into)
}

func (r *Repo) isFile(p string) bool {
	entries := r.tree.Under(p)
	return len(entries) == 1 && entries[0].Path == p && entries[0].Mode != selection.Submodule
}

// nearest returns the first folder, from dir upwards, that has one of the named files.
func (r *Repo) nearest(dir string, names ...string) (string, bool) {
	for above := range upwards(dir) {
		if slices.ContainsFunc(names, func(name string) bool { return r.isFile(path.Join(above, name)) }) {
			return above, true
		}
	}
	return "", false
}

// upwards yields a folder and each one above it.
func upwards(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for at := dir; yield(at) && at != "."; {
			at = path.Dir(at)
		}
	}
}

func within(dir, p string) bool {
	return dir == "." || p == dir || strings.HasPrefix(p, dir+"/")
}

var vendorFolders = []string{"node_modules", "vendor", "third_party", "site-packages", ".venv", "venv", ".yarn", ".pulumi", "testdata"}

// Vendored reports whether a path is in a folder that by convention holds other
// people's code or test data.
func Vendored(p string) bool {
	return slices.ContainsFunc(strings.Split(p, "/"), func(part string) bool { return slices.Contains(vendorFolders, part) })
}
