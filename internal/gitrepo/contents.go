package gitrepo

import (
	"context"
	"fmt"
	"io"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/storage/memory"

	"github.com/stackrun/stackrun/internal/selection"
)

// maxContents bounds the bytes of the manifests and sources that are fetched of one commit.
const maxContents = 64 << 20

// contents fetches the files of a tree in batches.
type contents struct {
	*fetcher
	ctx    context.Context //nolint:containedctx // A tree lasts no longer than its reading.
	budget *budget
}

func (c contents) Has(e selection.Entry) bool {
	return c.storage.HasEncodedObject(plumbing.NewHash(e.Hash)) == nil
}

func (c contents) Fetch(entries []selection.Entry) error {
	err := c.fetchBlobs(c.ctx, c.budget, entries)
	if c.budget.left < 0 {
		return selection.ErrTooLarge
	} else if err != nil {
		return fmt.Errorf("fetching the manifests of commit %.7s of %s: %w", c.commit, c.remote.URL, err)
	}
	return nil
}

// budget is a storage that takes only so many more bytes. Nothing says how large a file
// is before it arrives, so a fetch is cut off at the first that does not fit.
type budget struct {
	*memory.Storage
	left int64
}

func (b *budget) RawObjectWriter(kind plumbing.ObjectType, size int64) (io.WriteCloser, error) {
	b.left -= size
	if b.left < 0 {
		return nil, selection.ErrTooLarge
	}
	return b.Storage.RawObjectWriter(kind, size)
}
