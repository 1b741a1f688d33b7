package install

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/protocol"
)

// keptDir holds entries between a warm task's attempts, each in a folder that is named
// after its key. The next attempt takes them as it would from the cache.
func (c *Cache) keptDir() string { return filepath.Join(c.Dir, KeptFolder) }

// KeptFolder is its name in the work folder.
const KeptFolder = "kept"

// PutAside moves the entries out of the checkout, as they were installed, for a warm task.
func (c *Cache) PutAside() error {
	if err := cache.Remove(c.keptDir()); err != nil {
		return err
	}
	for _, e := range c.entries {
		if e.dir != c.toolsDir() && e.Kind == protocol.CacheDependencies {
			if now, err := cache.Stamp(e.dir, e.paths); err != nil || now != e.stamp {
				continue
			}
		}
		if err := e.dropSkipped(); err != nil {
			return err
		}
		if len(e.paths) == 0 {
			continue
		}
		to := filepath.Join(c.keptDir(), entryName(e.CacheEntry))
		if err := os.MkdirAll(to, 0o700); err != nil {
			return err
		}
		if err := cache.Move(e.dir, to, e.paths); err != nil && cache.Remove(to) != nil {
			return err
		}
	}
	return nil
}

// dropSkipped removes what no entry may hold, such as logs that name a registry's password.
func (e *entry) dropSkipped() (err error) {
	if e.skip == nil {
		return nil
	}
	for _, root := range e.paths {
		_ = fs.WalkDir(os.DirFS(e.dir), root, func(name string, file fs.DirEntry, missing error) error {
			if missing != nil || !e.skip(name) {
				return nil //nolint:nilerr // What is not there need not go.
			}
			err = errors.Join(err, cache.Remove(filepath.Join(e.dir, name)))
			if file.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return err
}
