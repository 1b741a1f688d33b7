package install

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// savePatience is how long a run that has done its work waits for the cache.
const savePatience = 5 * time.Minute

// Cache is an attempt's business with its stack's cache.
type Cache struct {
	*attempt.Attempt
	// ctx lasts as long as the attempt's work, and bounds all that is in the background.
	ctx    context.Context
	cancel context.CancelFunc

	downloads map[protocol.CacheKind]*download
	// entries are those that are in place, once the install step has succeeded.
	entries []*entry
	// reading counts the saves that still need their files as they are.
	downloading, reading, saving sync.WaitGroup
}

// entry is what a run wants from the cache under one key.
type entry struct {
	protocol.CacheEntry
	// paths are its folders under dir. Plugins have none, as they are known only afterwards.
	dir   string
	paths []string
	skip  func(name string) bool
	// complete is true when having it makes the install command needless.
	complete bool
	hit      bool
	// foreign are the plugins that the task came with, and restored those that it got from the entry.
	foreign, restored []string
	// pinned returns those of some plugins that a later run may begin with.
	pinned func(plugins []string) []string
	// stamp tells whether the program has changed its dependencies.
	stamp string
}

// download is an entry on its way into a folder of its own.
type download struct {
	key, dir string
	cancel   context.CancelFunc
	done     chan struct{}
	err      error
}

// OpenCache returns a cache that has to be closed.
func OpenCache(ctx context.Context, a *attempt.Attempt) *Cache {
	c := &Cache{Attempt: a, downloads: map[protocol.CacheKind]*download{}}
	c.ctx, c.cancel = context.WithCancel(ctx)
	return c
}

// Guess begins to download what the stack last used, so that this overlaps the checkout.
func (c *Cache) Guess() {
	for kind, key := range c.Job.Cache.Keys {
		c.request(protocol.CacheRead{CacheEntry: protocol.CacheEntry{Kind: protocol.CacheKind(kind), Key: key}})
	}
}

// request begins to download an entry, in place of any other of its kind.
func (c *Cache) request(wanted protocol.CacheRead) {
	old := c.downloads[wanted.Kind]
	if c.Job.Settings.Speed.NoCache || (old != nil && old.key == wanted.Key) {
		return
	}
	ctx, cancel := context.WithCancel(c.ctx)
	d := &download{key: wanted.Key, dir: filepath.Join(c.Dir, "download-"+entryName(wanted.CacheEntry)), cancel: cancel, done: make(chan struct{})}
	c.downloads[wanted.Kind] = d
	c.downloading.Go(func() {
		defer close(d.done)
		var target protocol.UploadTarget
		target, d.err = attempt.Post[protocol.UploadTarget](ctx, c.API, "cache/downloads", wanted)
		if d.err == nil {
			d.err = cache.Download(ctx, target.URL, d.key, d.dir)
		}
	})
	if old != nil {
		c.downloading.Go(old.discard)
	}
}

func (d *download) discard() {
	d.cancel()
	<-d.done
	_ = cache.Remove(d.dir)
}

func entryName(e protocol.CacheEntry) string { return string(e.Kind) + "-" + e.Key }

// want begins to get the entries that the task has not kept, and drops wrong guesses.
func (c *Cache) want(entries []*entry) {
	for kind, d := range c.downloads {
		if !slices.ContainsFunc(entries, func(e *entry) bool { return e.Kind == kind }) {
			c.downloading.Go(d.discard)
		}
	}
	for _, e := range entries {
		if !source.Exists(c.keptDir(), entryName(e.CacheEntry)) {
			c.request(protocol.CacheRead{CacheEntry: e.CacheEntry, Remember: c.Job.Cache.Writes && c.Job.Cache.Keys[string(e.Kind)] != e.Key})
		}
	}
}

// restore waits for an entry that is wanted, and puts it in place if there is one.
func (c *Cache) restore(e *entry) {
	from, how := filepath.Join(c.keptDir(), entryName(e.CacheEntry)), "kept from the last run"
	var err error
	if !source.Exists(from, ".") {
		d := c.downloads[e.Kind]
		if d == nil {
			return
		}
		<-d.done
		from, how, err = d.dir, "restored from the cache", d.err
	}
	paths := e.paths
	if e.Kind == protocol.CachePlugins {
		paths = e.pinned(cache.Plugins(from))
		e.restored = paths
	}
	if err == nil {
		err = cache.Move(from, e.dir, paths)
	}
	e.hit = err == nil
	switch {
	case e.hit:
		c.Log.Say("The %s were %s (%.12s).", e.Kind, how, e.Key)
	case errors.Is(err, cache.ErrMissing):
		c.Log.Say("The %s are not in the cache (%.12s).", e.Kind, e.Key)
	default:
		c.Log.Say("The cached %s cannot be used, so the run does without (%.12s): %v", e.Kind, e.Key, err)
	}
}

// save stores some folders as they are now. It only lists them before it returns.
func (c *Cache) save(e *entry, paths []string) (begun bool) {
	if !c.Job.Cache.Writes || c.Job.Settings.Speed.NoCache {
		return false
	}
	report := func(err error) {
		if err != nil {
			c.Log.Say("The %s were not saved to the cache: %v", e.Kind, err)
		} else {
			c.Log.Say("The %s were saved to the cache (%.12s).", e.Kind, e.Key)
		}
	}
	listing, err := cache.List(e.dir, paths, e.skip)
	if err != nil {
		report(err)
	}
	if err != nil || listing.Empty() {
		return false
	}
	c.reading.Add(1)
	c.saving.Go(func() { report(c.upload(c.ctx, e.CacheEntry, listing)) })
	return true
}

// upload packs an entry into a file first, as S3 has to be told its size.
func (c *Cache) upload(ctx context.Context, e protocol.CacheEntry, listing cache.Listing) error {
	packed, err := os.CreateTemp(c.Dir, "upload-")
	if err == nil {
		defer packed.Close()
		err = errors.Join(os.Remove(packed.Name()), listing.Pack(ctx, packed, e.Key, c.Redactor.Telling()))
	}
	c.reading.Done()
	if err != nil {
		return err
	}
	size, err := packed.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	target, err := attempt.Post[protocol.UploadTarget](ctx, c.API, "cache/uploads", protocol.CacheWrite{CacheEntry: e, Size: size})
	if err != nil {
		return err
	}
	return cache.Upload(ctx, target.URL, packed, size)
}

// Close saves what Pulumi has fetched and built, if it got through, and returns once
// nothing is left in the background.
func (c *Cache) Close(through bool) {
	defer time.AfterFunc(savePatience, c.cancel).Stop()
	missed := false
	for _, e := range c.entries {
		if e.Kind == protocol.CachePlugins {
			c.settlePlugins(e)
		}
		switch {
		case e.Kind == protocol.CacheDependencies:
			missed = missed || (!e.hit && c.Job.Cache.Writes && !c.Job.Settings.Speed.NoCache)
		case !through:
		case e.Kind == protocol.CacheBuilds:
			missed = (!e.hit && c.save(e, e.paths)) || missed
		case !slices.Equal(e.restored, e.paths):
			missed = c.save(e, e.paths) || missed
		}
	}
	if missed {
		_, _ = c.API.TryProgress(c.ctx, lifecycle.Progress{Phase: lifecycle.PhaseFinish})
	}
	c.saving.Wait()
	c.cancel()
	c.downloading.Wait()
	// Whoever removes the work folder would fail at Go's read-only modules.
	cache.Unlock(filepath.Join(c.Dir, toolsFolder, packagesFolder))
}
