package store

import (
	"context"
	"time"

	"github.com/stackrun/stackrun/internal/table"
)

func passphraseKey(profile string) table.Key {
	return table.Key{Partition: "passphrases", Sort: profile}
}

// NotePassphrase records that stackrun has made a profile's passphrase. The first note stays.
func (s *Store) NotePassphrase(ctx context.Context, profile string) error {
	return s.noteOnce(ctx, passphraseKey(profile))
}

// PassphraseNoted returns when that was, or [ErrNotFound].
func (s *Store) PassphraseNoted(ctx context.Context, profile string) (time.Time, error) {
	return get[time.Time](ctx, s, passphraseKey(profile))
}

// noteOnce writes a record of the time, unless it exists.
func (s *Store) noteOnce(ctx context.Context, key table.Key) error {
	return s.update(ctx, func(t *tx) error {
		if _, found, err := load[time.Time](ctx, t, key); found || err != nil {
			return err
		}
		return put(t, key, t.now, schedule{})
	})
}
