package simulation

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/selection"
)

// commit is the content of each project's folder, whether stackrun.yaml is broken, and
// whether it has dropped a stack.
type commit struct {
	contents        map[string]string
	broken, dropped bool
	parents         []string
	// picked is the commit that it is a cherry-pick of, if it is one.
	picked string
}

func (w *world) tip() string { return w.heads[len(w.heads)-1] }

func (w *world) head() commit { return w.commits[w.tip()] }

// after returns a child of a commit that changes nothing yet.
func (w *world) after(parent string) commit {
	c := w.commits[parent]
	return commit{contents: maps.Clone(c.contents), broken: c.broken, dropped: c.dropped, parents: []string{parent}}
}

// change returns a child of main's head with other code for a stack. With few contents, many
// are reverts or change nothing.
func (w *world) change(r *rand.Rand, stack string) commit {
	next := w.after(w.tip())
	next.broken, next.dropped, next.contents[folder(stack)] = r.IntN(8) == 0, r.IntN(8) == 0, fmt.Sprint(r.IntN(3))
	return next
}

func (w *world) commit(c commit) string {
	sha := fmt.Sprintf("%07d%033d", len(w.commits), 0)
	w.commits[sha] = c
	return sha
}

// move points main at a commit, and sends the webhook on its way.
func (w *world) move(sha string) {
	w.heads = append(w.heads, sha)
	w.deliver("push", `{"ref": "refs/heads/main", "after": "`+sha+`", "repository": {"full_name": "acme/infra"}}`)
}

// branch pushes a fix of a stack's code to a new branch, and returns the branch.
func (w *world) branch(r *rand.Rand, stack string) string {
	name := fmt.Sprint("fix-", len(w.commits))
	fix := w.after(w.heads[r.IntN(len(w.heads))])
	fix.contents[folder(stack)] = name
	w.branches[name] = w.commit(fix)
	return name
}

// merge brings the latest fix to main in one of the three ways, and may delete its branch.
func (w *world) merge(r *rand.Rand) {
	if len(w.branches) == 0 {
		return
	}
	fix := slices.Max(slices.Collect(maps.Values(w.branches)))
	next := w.after(w.tip())
	maps.Copy(next.contents, w.edits(fix))
	switch r.IntN(3) {
	case 0:
		next.parents = append(next.parents, fix)
	case 1:
		next.picked = fix
	}
	if r.IntN(2) == 0 {
		maps.DeleteFunc(w.branches, func(_, sha string) bool { return sha == fix })
	}
	w.move(w.commit(next))
}

// edits returns the folders that a commit changed, with their new contents.
func (w *world) edits(sha string) map[string]string {
	c := w.commits[sha]
	edits := maps.Clone(c.contents)
	maps.DeleteFunc(edits, func(dir, content string) bool {
		return len(c.parents) > 0 && w.commits[c.parents[0]].contents[dir] == content
	})
	return edits
}

// ancestors returns some heads and the commits that lead to them, up to a depth.
func (w *world) ancestors(depth int, heads ...string) (found []string) {
	for ; depth > 0 && len(heads) > 0; depth-- {
		var parents []string
		for _, sha := range heads {
			if !slices.Contains(found, sha) {
				found, parents = append(found, sha), append(parents, w.commits[sha].parents...)
			}
		}
		heads = parents
	}
	return found
}

// contains reports whether a head has a fix: merged, cherry-picked, or with the same result.
func (w *world) contains(head, fix string) bool {
	if slices.ContainsFunc(w.ancestors(len(w.commits), head), func(sha string) bool { return sha == fix || w.commits[sha].picked == fix }) {
		return true
	}
	for dir, content := range w.edits(fix) {
		if w.commits[head].contents[dir] != content {
			return false
		}
	}
	return true
}

func (w *world) files(sha string) map[string]string {
	c, files, entries := w.commits[sha], map[string]string{}, "stacks:\n"
	for dir, content := range c.contents {
		files[dir+"/Pulumi.yaml"], files[dir+"/content"] = "name: "+dir, content
	}
	for _, name := range w.stacks {
		if name != w.droppable || !c.dropped {
			entries += w.entry(name)
		}
	}
	if files["stackrun.yaml"] = entries; c.broken {
		files["stackrun.yaml"] = "stakcs: []"
	}
	return files
}

func (w *world) Refs(ctx context.Context, _ forge.Remote) (refs selection.Refs, err error) {
	err = w.call(ctx, func(bool) error {
		refs = selection.Refs{DefaultBranch: "main", Branches: map[string]string{"main": w.tip()}}
		maps.Copy(refs.Branches, w.branches)
		return nil
	})
	return refs, err
}

func (w *world) Tree(ctx context.Context, _ forge.Remote, sha string) (*selection.Tree, error) {
	var listing []selection.Entry
	for path, content := range w.files(sha) {
		listing = append(listing, selection.Entry{Path: path, Mode: selection.File, Hash: content})
	}
	return selection.NewTree(listing, func(e selection.Entry) ([]byte, error) { return []byte(e.Hash), nil }), w.call(ctx, func(bool) error { return nil })
}

func (w *world) History(ctx context.Context, _ forge.Remote, heads []string, depth int) (*selection.History, error) {
	history := &selection.History{Commits: map[string]selection.Commit{}, Changed: func(sha string) (map[string]string, error) {
		files := w.files(sha)
		if parents := w.commits[sha].parents; len(parents) > 0 {
			before := w.files(parents[0])
			maps.DeleteFunc(files, func(path, content string) bool { return before[path] == content })
		}
		return files, nil
	}}
	order := slices.Sorted(maps.Keys(w.commits))
	for _, sha := range w.ancestors(depth, heads...) {
		c := selection.Commit{ID: sha, Parents: w.commits[sha].parents, Subject: sha, Committed: time.Unix(int64(slices.Index(order, sha)), 0)}
		if picked := w.commits[sha].picked; picked != "" {
			c.Subject = picked
		}
		history.Commits[sha] = c
	}
	return history, w.call(ctx, func(bool) error {
		if w.hiccup {
			w.hiccup = false
			return errFault
		}
		return nil
	})
}
