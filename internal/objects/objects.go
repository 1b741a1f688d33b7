// Package objects keeps a run's artifacts, which are too large for the table, in
// an S3 bucket. Runners hold no rights to it: they upload through URLs that are
// signed for one object each.
//
// It owns the bucket's keys, those of the cache included. Pulumi's state is in another
// bucket, which this package never touches.
package objects

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/protocol"
)

// ErrNotFound means that there is no such object.
var ErrNotFound = errors.New("no such object")

// RunsPrefix holds what may expire. Outputs, resources and inventories are elsewhere, since a stack's
// current ones can be of any age.
const RunsPrefix = "runs/"

// LogKey names one chunk of an attempt's log. Chunks are numbered from 0 without gaps.
func LogKey(attempt string, chunk int) string {
	return fmt.Sprintf("%s%06d.txt", logPrefix(attempt), chunk)
}

func logPrefix(attempt string) string { return RunsPrefix + attempt + "/log-" }

// DiffKey names an attempt's diff.
func DiffKey(attempt string) string { return RunsPrefix + attempt + "/diff.json" }

// PlanKey names the plan that an attempt saved.
func PlanKey(attempt string) string { return RunsPrefix + attempt + "/plan" }

// OutputsKey names the stack's outputs after an attempt.
func OutputsKey(attempt string) string { return "outputs/" + attempt + ".json" }

// ResourcesKey names the stack's resources after an attempt.
func ResourcesKey(attempt string) string { return "resources/" + attempt + ".json" }

// InventoryKey names the inventory that an attempt took.
func InventoryKey(attempt string) string { return "inventories/" + attempt + ".jsonl.zst" }

// DetailsKey names the config, providers and inputs that go with it.
func DetailsKey(attempt string) string { return "inventories/" + attempt + "-details.json.zst" }

// Bucket is the artifact bucket.
type Bucket struct {
	client *s3.Client
	name   string
}

// New returns the bucket of the given name.
func New(client *s3.Client, name string) *Bucket { return &Bucket{client, name} }

// Get returns an object.
func (b *Bucket) Get(ctx context.Context, key string) ([]byte, error) {
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, ErrNotFound
	} else if err != nil {
		return nil, fmt.Errorf("reading %s: %w", key, err)
	}
	defer out.Body.Close()
	return io.ReadAll(io.LimitReader(out.Body, protocol.MaxArtifactSize))
}

// LogSizes returns the size of each chunk of an attempt's log.
func (b *Bucket) LogSizes(ctx context.Context, attempt string) (sizes []int64, err error) {
	prefix := logPrefix(attempt)
	for pages := s3.NewListObjectsV2Paginator(b.client, &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: &prefix}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", prefix, err)
		}
		for _, object := range page.Contents {
			if aws.ToString(object.Key) != LogKey(attempt, len(sizes)) {
				return sizes, nil
			}
			sizes = append(sizes, aws.ToInt64(object.Size))
		}
	}
	return sizes, nil
}

// UploadURL returns a URL to which exactly size bytes can be PUT for a short time.
func (b *Bucket) UploadURL(ctx context.Context, key string, size int64) (string, error) {
	request, err := s3.NewPresignClient(b.client).PresignPutObject(ctx,
		&s3.PutObjectInput{Bucket: &b.name, Key: &key, ContentLength: &size}, s3.WithPresignExpires(5*time.Minute))
	if err != nil {
		return "", fmt.Errorf("signing the upload of %s: %w", key, err)
	}
	return request.URL, nil
}

// DownloadURL returns a URL from which an object can be read for a short time.
func (b *Bucket) DownloadURL(ctx context.Context, key string) (string, error) {
	request, err := s3.NewPresignClient(b.client).PresignGetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: &key}, s3.WithPresignExpires(5*time.Minute))
	if err != nil {
		return "", fmt.Errorf("signing the download of %s: %w", key, err)
	}
	return request.URL, nil
}

// Reader reads artifacts.
type Reader interface {
	Get(ctx context.Context, key string) ([]byte, error)
}

// Diff returns the diff that an attempt stored. It is nil if there is none, or no
// longer: artifacts expire before runs do.
func Diff(ctx context.Context, from Reader, attempt string) (*change.Diff, error) {
	if attempt == "" {
		return nil, nil
	}
	data, err := from.Get(ctx, DiffKey(attempt))
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// A task wrote it, and a pull request's may have written anything.
	var diff change.Diff
	if json.Unmarshal(data, &diff) != nil {
		return nil, nil //nolint:nilerr // Reading it again would not help.
	}
	return &diff, nil
}
