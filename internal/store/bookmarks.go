package store

import (
	"context"
	"crypto/rand"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/table"
)

const (
	// bookmarkPrefix is in no ID.
	bookmarkPrefix    = "_"
	bookmarkRetention = 24 * time.Hour
)

func bookmarkKey(bookmark string) table.Key { return table.Key{Partition: "bookmarks", Sort: bookmark} }

// Bookmark returns a random text that stands for a place in a list, for a reader who may not know the ID there.
func (s *Store) Bookmark(ctx context.Context, id string) (string, error) {
	bookmark := bookmarkPrefix + rand.Text()
	return bookmark, s.update(ctx, func(t *tx) error {
		return put(t, bookmarkKey(bookmark), id, schedule{expires: t.now.Add(bookmarkRetention)})
	})
}

// Place returns the ID that an ID or a bookmark stands for, or [ErrNotFound] if the bookmark has expired.
func (s *Store) Place(ctx context.Context, given string) (string, error) {
	if !strings.HasPrefix(given, bookmarkPrefix) {
		return given, nil
	}
	return get[string](ctx, s, bookmarkKey(given))
}
