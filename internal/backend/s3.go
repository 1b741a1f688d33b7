package backend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

// s3Bucket is an s3:// backend.
type s3Bucket struct {
	client       *s3.Client
	name, prefix string
	// encryption and kmsKey are what the URL asks for on each write, if anything.
	encryption types.ServerSideEncryption
	kmsKey     *string
}

// openS3 reads a backend URL's options, in the old and the new spellings that Pulumi takes.
func openS3(ctx context.Context, address string, env map[string]string) (*s3Bucket, error) {
	u, err := url.Parse(address)
	if err != nil {
		return nil, errors.New("the backend is not a valid URL")
	}
	query := u.Query()
	on := func(name, older string) bool {
		value, _ := strconv.ParseBool(cmp.Or(query.Get(name), query.Get(older)))
		return value
	}
	cfg, err := awsConfig(ctx, query, env)
	if err != nil {
		return nil, err
	}
	b := &s3Bucket{name: u.Host, prefix: strings.Trim(path.Join(u.Path, query.Get("prefix")), "/"), encryption: types.ServerSideEncryption(query.Get("ssetype"))}
	if query.Has("kmskeyid") {
		b.kmsKey = new(query.Get("kmskeyid"))
	}
	b.client = s3.NewFromConfig(cfg, func(o *s3.Options) {
		o.BaseEndpoint = cmp.Or(endpoint(query, env, "S3"), o.BaseEndpoint)
		o.EndpointOptions.DisableHTTPS = on("disable_https", "disableSSL")
		o.UsePathStyle = on("use_path_style", "s3ForcePathStyle") || on("hostname_immutable", "")
		o.RequestChecksumCalculation = aws.RequestChecksumCalculationWhenRequired
		o.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
	})
	return b, nil
}

func (b *s3Bucket) key(key string) *string { return new(path.Join(b.prefix, key)) }

func (b *s3Bucket) list(ctx context.Context, folder string) (keys []string, err error) {
	input := &s3.ListObjectsV2Input{Bucket: &b.name, Prefix: new(*b.key(folder) + "/"), Delimiter: new("/")}
	for pages := s3.NewListObjectsV2Paginator(b.client, input); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, object := range page.Contents {
			keys = append(keys, path.Join(folder, path.Base(aws.ToString(object.Key))))
		}
	}
	return keys, nil
}

func (b *s3Bucket) read(ctx context.Context, key string) ([]byte, error) {
	out, err := b.client.GetObject(ctx, &s3.GetObjectInput{Bucket: &b.name, Key: b.key(key)})
	if _, missing := errors.AsType[*types.NoSuchKey](err); missing {
		return nil, fs.ErrNotExist
	} else if err != nil {
		return nil, err
	}
	defer out.Body.Close()
	return io.ReadAll(out.Body)
}

func (b *s3Bucket) write(ctx context.Context, key string, data []byte) error {
	_, err := b.client.PutObject(ctx, &s3.PutObjectInput{
		Bucket: &b.name, Key: b.key(key), Body: bytes.NewReader(data), ServerSideEncryption: b.encryption, SSEKMSKeyId: b.kmsKey,
	})
	return err
}

func (b *s3Bucket) remove(ctx context.Context, key string) error {
	_, err := b.client.DeleteObject(ctx, &s3.DeleteObjectInput{Bucket: &b.name, Key: b.key(key)})
	return err
}
