package job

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
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// savePatience is how long a run that has done its work waits for the cache.
const savePatience = 5 * time.Minute

// caching is an attempt's business with the cache. No failure in it fails the run.
type caching struct {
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

func (r *runner) openCache(ctx context.Context) {
	r.cache.ctx, r.cache.cancel = context.WithCancel(ctx)
	r.cache.downloads = map[protocol.CacheKind]*download{}
}

// guess begins to download what the stack last used, while its code is checked out.
func (r *runner) guess() {
	for kind, key := range r.job.Cache.Keys {
		// A warm task has something newer than a guess.
		if !r.warm && !r.job.WithoutCode {
			r.request(protocol.CacheRead{CacheEntry: protocol.CacheEntry{Kind: protocol.CacheKind(kind), Key: key}})
		}
	}
}

// request begins to download an entry, in place of any other of its kind.
func (r *runner) request(wanted protocol.CacheRead) {
	old := r.cache.downloads[wanted.Kind]
	if r.job.Settings.Speed.NoCache || (old != nil && old.key == wanted.Key) {
		return
	}
	ctx, cancel := context.WithCancel(r.cache.ctx)
	d := &download{key: wanted.Key, dir: filepath.Join(r.dir, "download-"+entryName(wanted.CacheEntry)), cancel: cancel, done: make(chan struct{})}
	r.cache.downloads[wanted.Kind] = d
	r.cache.downloading.Go(func() {
		defer close(d.done)
		var source protocol.UploadTarget
		if source, d.err = post[protocol.UploadTarget](ctx, r.api, "cache/downloads", wanted); d.err == nil {
			d.err = cache.Download(ctx, source.URL, d.key, d.dir)
		}
	})
	if old != nil {
		r.cache.downloading.Go(old.discard)
	}
}

func (d *download) discard() {
	d.cancel()
	<-d.done
	_ = cache.Remove(d.dir)
}

func entryName(e protocol.CacheEntry) string { return string(e.Kind) + "-" + e.Key }

// want begins to get the entries that the task has not kept, and drops wrong guesses.
func (r *runner) want(entries []*entry) {
	for kind, d := range r.cache.downloads {
		if !slices.ContainsFunc(entries, func(e *entry) bool { return e.Kind == kind }) {
			r.cache.downloading.Go(d.discard)
		}
	}
	for _, e := range entries {
		if !exists(r.keptDir(), entryName(e.CacheEntry)) {
			r.request(protocol.CacheRead{CacheEntry: e.CacheEntry, Remember: r.job.Cache.Writes && r.job.Cache.Keys[string(e.Kind)] != e.Key})
		}
	}
}

// restore waits for an entry that is wanted, and puts it in place if there is one.
func (r *runner) restore(e *entry) {
	from, how := filepath.Join(r.keptDir(), entryName(e.CacheEntry)), "kept from the last run"
	var err error
	if !exists(from, ".") {
		d := r.cache.downloads[e.Kind]
		if d == nil {
			return
		}
		<-d.done
		from, how, err = d.dir, "restored from the cache", d.err
	}
	paths := e.paths
	if e.Kind == protocol.CachePlugins {
		paths = r.pinned(cache.Plugins(from))
		e.restored = paths
	}
	if err == nil {
		err = cache.Move(from, e.dir, paths)
	}
	switch e.hit = err == nil; {
	case e.hit:
		r.log.say("The %s were %s (%.12s).", e.Kind, how, e.Key)
	case errors.Is(err, cache.ErrMissing):
		r.log.say("The %s are not in the cache (%.12s).", e.Kind, e.Key)
	default:
		r.log.say("The cached %s cannot be used, so the run does without (%.12s): %v", e.Kind, e.Key, err)
	}
}

// save stores some folders as they are now. It only lists them before it returns.
func (r *runner) save(e *entry, paths []string) (begun bool) {
	if !r.job.Cache.Writes || r.job.Settings.Speed.NoCache {
		return false
	}
	report := func(err error) {
		if err != nil {
			r.log.say("The %s were not saved to the cache: %v", e.Kind, err)
		} else {
			r.log.say("The %s were saved to the cache (%.12s).", e.Kind, e.Key)
		}
	}
	listing, err := cache.List(e.dir, paths, e.skip)
	if err != nil {
		report(err)
	}
	if err != nil || listing.Empty() {
		return false
	}
	r.cache.reading.Add(1)
	r.cache.saving.Go(func() { report(r.upload(r.cache.ctx, e.CacheEntry, listing)) })
	return true
}

// upload packs an entry into a file first, as S3 has to be told its size.
func (r *runner) upload(ctx context.Context, e protocol.CacheEntry, listing cache.Listing) error {
	packed, err := os.CreateTemp(r.dir, "upload-")
	if err == nil {
		defer packed.Close()
		err = errors.Join(os.Remove(packed.Name()), listing.Pack(ctx, packed, e.Key, r.redactor.Telling()))
	}
	if r.cache.reading.Done(); err != nil {
		return err
	}
	size, err := packed.Seek(0, io.SeekCurrent)
	if err != nil {
		return err
	}
	target, err := post[protocol.UploadTarget](ctx, r.api, "cache/uploads", protocol.CacheWrite{CacheEntry: e, Size: size})
	if err != nil {
		return err
	}
	return cache.Upload(ctx, target.URL, packed, size)
}

// closeCache saves what Pulumi has fetched and built, if it got through, and returns once
// nothing is left in the background.
func (r *runner) closeCache(through bool) {
	c := &r.cache
	defer time.AfterFunc(savePatience, c.cancel).Stop()
	missed := false
	for _, e := range c.entries {
		if e.Kind == protocol.CachePlugins {
			r.settlePlugins(e)
		}
		switch {
		case e.Kind == protocol.CacheDependencies:
			missed = missed || (!e.hit && r.job.Cache.Writes && !r.job.Settings.Speed.NoCache)
		case !through:
		case e.Kind == protocol.CacheBuilds:
			missed = (!e.hit && r.save(e, e.paths)) || missed
		case !slices.Equal(e.restored, e.paths):
			missed = r.save(e, e.paths) || missed
		}
	}
	if missed {
		_, _ = r.api.tryProgress(c.ctx, lifecycle.Progress{Phase: lifecycle.PhaseFinish})
	}
	c.saving.Wait()
	c.cancel()
	c.downloading.Wait()
	// Whoever removes the work folder would fail at Go's read-only modules.
	cache.Unlock(filepath.Join(r.dir, toolsFolder, packagesFolder))
}
