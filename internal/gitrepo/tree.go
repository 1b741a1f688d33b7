package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/filemode"
	"github.com/go-git/go-git/v6/plumbing/object"
	"github.com/go-git/go-git/v6/plumbing/protocol/packp"
	"github.com/go-git/go-git/v6/plumbing/transport"
	"github.com/go-git/go-git/v6/storage"
	"github.com/go-git/go-git/v6/storage/memory"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/selection"
)

// A few tree objects that name each other can describe billions of files.
const (
	maxEntries = 1_000_000
	maxDepth   = 200
)

// fetcher holds what has been fetched of one commit.
type fetcher struct {
	remote forge.Remote
	// session is kept only over HTTP, where it holds nothing open.
	session transport.Session
	storage *memory.Storage
	// room is what its packs may still unpack to.
	room    *allowance
	commit  plumbing.Hash
	entries []selection.Entry
	visited int

	subject, author string
}

// Tree returns the files of a commit. It takes two requests: one for the commit
// without history or file contents, and one for the few contents that matter.
// The tree may fetch again, so it is usable only while ctx is.
func (Reader) Tree(ctx context.Context, remote forge.Remote, commit string) (*selection.Tree, error) {
	f := &fetcher{remote: remote, storage: memory.NewStorage(), room: allowanceOf(ctx), commit: plumbing.NewHash(commit)}
	if err := f.load(ctx); err != nil {
		return nil, fmt.Errorf("reading commit %.7s of %s: %w", commit, remote.URL, err)
	}
	tree := selection.NewTree(f.entries, func(e selection.Entry) ([]byte, error) {
		content, err := f.read(ctx, e)
		if err != nil {
			return nil, fmt.Errorf("reading %q at %.7s: %w", e.Path, commit, err)
		}
		return content, nil
	})
	tree.Subject, tree.Author = f.subject, f.author
	return tree.From(contents{f, ctx, &budget{f.storage, maxContents}}), nil
}

// use runs one fetch. Over SSH each has a connection of its own: nobody closes a tree,
// and before protocol v2 a server hangs up after one pack.
func (f *fetcher) use(ctx context.Context, fetch func(transport.Session) error) error {
	if f.session != nil {
		return fetch(f.session)
	}
	session, err := connect(ctx, f.remote)
	if err != nil {
		return err
	}
	if f.remote.SSH == nil {
		f.session = session
	} else {
		defer session.Close()
	}
	return fetch(session)
}

func (f *fetcher) load(ctx context.Context) error {
	err := f.fetchCommit(ctx, packp.FilterBlobNone())
	if errors.Is(err, transport.ErrFilterNotSupported) {
		err = f.fetchCommit(ctx, "")
	}
	if err != nil {
		return err
	}
	commit, err := object.GetCommit(f.storage, f.commit)
	if err != nil {
		return err
	}
	subject, _, _ := strings.Cut(strings.TrimSpace(commit.Message), "\n")
	f.subject, f.author = strings.TrimSpace(subject), commit.Author.Name
	if err := f.walk(commit.TreeHash, "", 0); err != nil {
		return err
	}
	var needed []selection.Entry
	for _, e := range f.entries {
		if selection.Needed(e) {
			needed = append(needed, e)
		}
	}
	return f.fetchContents(ctx, needed...)
}

func (f *fetcher) fetchCommit(ctx context.Context, filter packp.Filter) error {
	// A server sends nothing for a commit that the client lists as its shallow end.
	if err := f.storage.SetShallow(nil); err != nil {
		return err
	}
	return f.use(ctx, func(session transport.Session) error {
		requestFor, err := commitRequests(ctx, session)
		if err != nil {
			return err
		}
		request := requestFor(f.commit)
		request.Filter = filter
		return session.Fetch(ctx, sizeCheckedStorage{f.storage, f.room}, request)
	})
}

func (f *fetcher) fetchContents(ctx context.Context, entries ...selection.Entry) error {
	if err := f.fetchBlobs(ctx, f.storage, entries); err != nil {
		// Some servers hand out commits only.
		return f.fetchCommit(ctx, "")
	}
	return nil
}

// fetchBlobs gets those of some files that the storage lacks, in one request.
func (f *fetcher) fetchBlobs(ctx context.Context, into storage.Storer, entries []selection.Entry) error {
	var wants []plumbing.Hash
	for _, e := range entries {
		if hash := plumbing.NewHash(e.Hash); f.storage.HasEncodedObject(hash) != nil {
			wants = append(wants, hash)
		}
	}
	if len(wants) == 0 {
		return nil
	}
	plumbing.HashesSort(wants)
	request := &transport.FetchRequest{Wants: slices.Compact(wants)}
	return f.use(ctx, func(session transport.Session) error {
		return session.Fetch(ctx, sizeCheckedStorage{into, f.room}, request)
	})
}

// visit reads a tree object, and counts its entries.
func (f *fetcher) visit(hash plumbing.Hash, depth int) (*object.Tree, error) {
	tree, err := object.GetTree(f.storage, hash)
	if err != nil {
		return nil, err
	}
	f.visited += len(tree.Entries)
	if f.visited > maxEntries || depth > maxDepth {
		return nil, fmt.Errorf("it has more than %d files, or folders more than %d deep; move the stacks to a smaller repository", maxEntries, maxDepth)
	}
	return tree, nil
}

func (f *fetcher) walk(hash plumbing.Hash, prefix string, depth int) error {
	tree, err := f.visit(hash, depth)
	if err != nil {
		return err
	}
	for _, e := range tree.Entries {
		if e.Mode != filemode.Dir {
			f.entries = append(f.entries, selection.Entry{Path: prefix + e.Name, Mode: selection.Mode(e.Mode), Hash: e.Hash.String()})
		} else if err := f.walk(e.Hash, prefix+e.Name+"/", depth+1); err != nil {
			return err
		}
	}
	return nil
}

// read returns an entry's content, or enough of it to show that it is too large.
func (f *fetcher) read(ctx context.Context, e selection.Entry) ([]byte, error) {
	if err := f.fetchContents(ctx, e); err != nil {
		return nil, err
	}
	blob, err := f.storage.EncodedObject(plumbing.BlobObject, plumbing.NewHash(e.Hash))
	if err != nil {
		return nil, err
	}
	content, err := blob.Reader()
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(io.LimitReader(content, config.MaxFileSize+1))
}
