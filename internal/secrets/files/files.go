// Package files keeps secrets in a folder, one file with mode 0600 for each.
package files

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/safefile"
	"github.com/stackrun/stackrun/internal/secrets"
)

// Store is a [secrets.Store] in the folder Dir.
type Store struct{ Dir string }

func (s Store) path(name string) string { return filepath.Join(s.Dir, url.PathEscape(name)) }

// Place says where a secret is, for people.
func (s Store) Place(name string) string { return s.path(name) }

// Get implements [secrets.Store].
func (s Store) Get(_ context.Context, name string) (string, error) {
	value, err := os.ReadFile(s.path(name))
	if errors.Is(err, os.ErrNotExist) {
		return "", secrets.NotSet(name)
	}
	return string(value), err
}

// Put implements [secrets.Store].
func (s Store) Put(_ context.Context, name, value string) error {
	return safefile.Replace(s.path(name), []byte(value))
}

// Create implements [secrets.Store].
func (s Store) Create(_ context.Context, name, value string) error {
	err := safefile.Create(s.path(name), []byte(value))
	if errors.Is(err, os.ErrExist) {
		return secrets.ErrExists
	}
	return err
}

// List implements [secrets.Store].
func (s Store) List(context.Context) (map[string]time.Time, error) {
	entries, err := os.ReadDir(s.Dir)
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	changed := map[string]time.Time{}
	for _, entry := range entries {
		// stackrun's own have an escaped slash in their names, and a file may go at any time.
		_, nameErr := config.CheckSecretName(entry.Name())
		if info, err := entry.Info(); nameErr == nil && err == nil {
			changed[entry.Name()] = info.ModTime().UTC()
		}
	}
	return changed, nil
}

// Delete implements [secrets.Store].
func (s Store) Delete(_ context.Context, name string) error {
	err := os.Remove(s.path(name))
	if errors.Is(err, os.ErrNotExist) {
		return secrets.NotSet(name)
	}
	return err
}
