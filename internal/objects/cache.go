package objects

import (
	"context"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/stackrun/stackrun/internal/protocol"
)

// CachePrefix holds the caches of all profiles. An entry expires CacheDays after it was written.
const (
	CachePrefix = "cache/"
	CacheDays   = 14
)

// CacheKey names an entry in one part of a profile's cache.
func CacheKey(profile, part string, entry protocol.CacheEntry) string {
	return fmt.Sprintf("%s%s/%s/%s-%s.tar.zst", CachePrefix, profile, part, entry.Kind, entry.Key)
}

// PruneCache removes the entries that have expired, for a bucket without lifecycle rules.
func (b *Bucket) PruneCache(ctx context.Context, now time.Time) error {
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(CachePrefix)}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return fmt.Errorf("listing the cache: %w", err)
		}
		for _, object := range page.Contents {
			if aws.ToTime(object.LastModified).AddDate(0, 0, CacheDays).After(now) {
				continue
			}
			if _, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: object.Key}); err != nil {
				return fmt.Errorf("removing %s: %w", aws.ToString(object.Key), err)
			}
		}
	}
	return nil
}
