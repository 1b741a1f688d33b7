package local

import (
	"bytes"
	"io"
	"sync"

	"github.com/johannesboyne/gofakes3"
)

// copyingBackend makes s3bolt safe to use from several requests at once.
//
// s3bolt (v1.2.0) returns an object's content and hash as slices of bbolt's
// memory map, after the transaction that kept them valid has ended. A write that
// follows can then change a state file while it is being sent, or unmap it and
// crash the process. So a read copies what it got, while no write is under way.
type copyingBackend struct {
	gofakes3.Backend
	mu sync.RWMutex
}

func (b *copyingBackend) copyOf(read func() (*gofakes3.Object, error)) (*gofakes3.Object, error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	object, err := read()
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(object.Contents)
	object.Contents, object.Hash = io.NopCloser(bytes.NewReader(content)), bytes.Clone(object.Hash)
	return object, err
}

func (b *copyingBackend) GetObject(bucket, key string, part *gofakes3.ObjectRangeRequest) (*gofakes3.Object, error) {
	return b.copyOf(func() (*gofakes3.Object, error) { return b.Backend.GetObject(bucket, key, part) })
}

func (b *copyingBackend) HeadObject(bucket, key string) (*gofakes3.Object, error) {
	return b.copyOf(func() (*gofakes3.Object, error) { return b.Backend.HeadObject(bucket, key) })
}

func (b *copyingBackend) CopyObject(fromBucket, fromKey, toBucket, toKey string, meta map[string]string) (gofakes3.CopyObjectResult, error) {
	return gofakes3.CopyObject(b, fromBucket, fromKey, toBucket, toKey, meta)
}

func (b *copyingBackend) PutObject(
	bucket, key string, meta map[string]string, input io.Reader, size int64, conditions *gofakes3.PutConditions,
) (gofakes3.PutObjectResult, error) {
	// Read first, so that a slow client holds no lock.
	content, err := gofakes3.ReadAll(input, size)
	if err != nil {
		return gofakes3.PutObjectResult{}, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Backend.PutObject(bucket, key, meta, bytes.NewReader(content), size, conditions)
}

func (b *copyingBackend) DeleteObject(bucket, key string) (gofakes3.ObjectDeleteResult, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Backend.DeleteObject(bucket, key)
}

func (b *copyingBackend) DeleteMulti(bucket string, keys ...string) (gofakes3.MultiDeleteResult, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Backend.DeleteMulti(bucket, keys...)
}

func (b *copyingBackend) CreateBucket(name string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Backend.CreateBucket(name)
}

func (b *copyingBackend) DeleteBucket(name string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Backend.DeleteBucket(name)
}

func (b *copyingBackend) ForceDeleteBucket(name string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.Backend.ForceDeleteBucket(name)
}
