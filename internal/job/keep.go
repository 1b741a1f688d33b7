package job

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/protocol"
)

// keptDir holds entries between a warm task's attempts, each in a folder that is named
// after its key. The next attempt takes them as it would from the cache.
func (r *runner) keptDir() string { return filepath.Join(r.dir, "kept") }

// tidy removes from the work folder all that the stack's next run must not find. It
// leaves the checkout as it came, and the dependencies as they were installed.
func (r *runner) tidy() error {
	if r.snapshot == nil {
		return cache.Remove(r.dir)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	defer cancel()
	err := r.putAside()
	files, listErr := os.ReadDir(r.dir)
	for _, file := range files {
		if name := filepath.Join(r.dir, file.Name()); name != r.checkoutDir() && name != r.keptDir() {
			err = errors.Join(err, cache.Remove(name))
		}
	}
	if err = errors.Join(err, listErr); err == nil {
		err = r.snapshot.Reset(ctx, inherited(os.Environ()))
	}
	if err != nil {
		// The next attempt then starts cold.
		return cache.Remove(r.dir)
	}
	return nil
}

func (r *runner) putAside() error {
	if err := cache.Remove(r.keptDir()); err != nil {
		return err
	}
	for _, e := range r.cache.entries {
		if e.dir != r.toolsDir() && e.Kind == protocol.CacheDependencies {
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
		to := filepath.Join(r.keptDir(), entryName(e.CacheEntry))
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
			if err = errors.Join(err, cache.Remove(filepath.Join(e.dir, name))); file.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
	}
	return err
}
