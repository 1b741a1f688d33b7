package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/filemode"
	"github.com/go-git/go-git/v6/plumbing/object"
	"github.com/go-git/go-git/v6/plumbing/protocol/packp"
	"github.com/go-git/go-git/v6/plumbing/transport"
	"github.com/go-git/go-git/v6/storage/memory"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/selection"
)

// History returns the last depth commits of some heads. It fetches their trees, and no
// file's content if the server can leave those out.
func (Reader) History(ctx context.Context, remote forge.Remote, heads []string, depth int) (*selection.History, error) {
	f := &fetcher{remote: remote, storage: memory.NewStorage(), room: allowanceOf(ctx)}
	err := f.fetchHistory(ctx, heads, depth, packp.FilterBlobNone())
	if errors.Is(err, transport.ErrFilterNotSupported) {
		err = f.fetchHistory(ctx, heads, depth, "")
	}
	if err != nil {
		return nil, fmt.Errorf("reading the history of %s: %w", remote.URL, err)
	}
	history := &selection.History{
		Commits:   map[string]selection.Commit{},
		Changed:   func(commit string) (map[string]string, error) { return f.changed(plumbing.NewHash(commit)) },
		Differing: f.differing,
		Holds:     f.holds,
	}
	for hash := range f.storage.Commits {
		commit, err := object.GetCommit(f.storage, hash)
		if err != nil {
			return nil, err
		}
		subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
		found := selection.Commit{
			ID: hash.String(), Subject: strings.TrimSpace(subject), Author: commit.Author.Name,
			Authored: commit.Author.When, Committed: commit.Committer.When,
		}
		for _, parent := range commit.ParentHashes {
			found.Parents = append(found.Parents, parent.String())
		}
		history.Commits[found.ID] = found
	}
	return history, nil
}

func (f *fetcher) fetchHistory(ctx context.Context, heads []string, depth int, filter packp.Filter) error {
	return f.use(ctx, func(session transport.Session) error {
		requestFor, err := commitRequests(ctx, session)
		if err != nil {
			return err
		}
		var wants []plumbing.Hash
		for _, head := range heads {
			wants = append(wants, requestFor(plumbing.NewHash(head)).Wants...)
		}
		plumbing.HashesSort(wants)
		return session.Fetch(ctx, sizeCheckedStorage{f.storage, f.room}, &transport.FetchRequest{Wants: slices.Compact(wants), Depth: depth, Filter: filter})
	})
}

// changed compares a commit with its first parent.
func (f *fetcher) changed(hash plumbing.Hash) (map[string]string, error) {
	commit, err := object.GetCommit(f.storage, hash)
	if err != nil {
		return nil, err
	}
	var before plumbing.Hash
	if commit.NumParents() > 0 {
		parent, err := commit.Parent(0)
		if err != nil {
			return nil, err
		}
		before = parent.TreeHash
	}
	files := map[string]string{}
	return files, f.compare(before, commit.TreeHash, "", 0, files)
}

// differing compares any two commits.
func (f *fetcher) differing(before, after string) (map[string]string, error) {
	var trees [2]plumbing.Hash
	for i, id := range []string{before, after} {
		commit, err := object.GetCommit(f.storage, plumbing.NewHash(id))
		if err != nil {
			return nil, fmt.Errorf("commit %s: %w", id, err)
		}
		trees[i] = commit.TreeHash
	}
	files := map[string]string{}
	return files, f.compare(trees[0], trees[1], "", 0, files)
}

// holds looks for a wanted file at or under a path of a commit.
func (f *fetcher) holds(id, path string, wanted func(string) bool) (bool, error) {
	commit, err := object.GetCommit(f.storage, plumbing.NewHash(id))
	if err != nil {
		return false, fmt.Errorf("commit %s: %w", id, err)
	}
	var search func(hash plumbing.Hash, prefix string, depth int) (bool, error)
	search = func(hash plumbing.Hash, prefix string, depth int) (found bool, err error) {
		tree, err := f.visit(hash, depth)
		for i := 0; err == nil && !found && i < len(tree.Entries); i++ {
			e := tree.Entries[i]
			name := prefix + e.Name
			within := strings.HasPrefix(name+"/", path+"/")
			if e.Mode != filemode.Dir {
				found = within && wanted(name)
			} else if within || strings.HasPrefix(path, name+"/") {
				found, err = search(e.Hash, name+"/", depth+1)
			}
		}
		return found, err
	}
	return search(commit.TreeHash, "", 0)
}

// compare adds the files in which two trees differ. A zero hash is an empty tree. Unlike
// go-git's comparison, it stops at the same limits as [fetcher.walk].
func (f *fetcher) compare(before, after plumbing.Hash, prefix string, depth int, files map[string]string) error {
	sides := map[string][2]object.TreeEntry{}
	for side, hash := range []plumbing.Hash{before, after} {
		if hash.IsZero() {
			continue
		}
		tree, err := f.visit(hash, depth)
		if err != nil {
			return err
		}
		for _, e := range tree.Entries {
			pair := sides[e.Name]
			pair[side] = e
			sides[e.Name] = pair
		}
	}
	for name, pair := range sides {
		if pair[0] == pair[1] {
			continue
		}
		var folders [2]plumbing.Hash
		for side, e := range pair {
			switch {
			case e.Mode == filemode.Dir:
				folders[side] = e.Hash
			case e.Name != "" && side == 0:
				files[prefix+name] = ""
			case e.Name != "":
				files[prefix+name] = e.Hash.String()
			}
		}
		if err := f.compare(folders[0], folders[1], prefix+name+"/", depth+1, files); err != nil {
			return err
		}
	}
	return nil
}
