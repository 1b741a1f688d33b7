package local

import (
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3bolt"
	"go.etcd.io/bbolt"
)

const (
	s3Path         = "/s3/"
	stateBucket    = "state"
	artifactBucket = "artifacts"
	region         = "us-east-1"
)

// buckets is the instance's S3.
//
// It checks no signatures, so its address holds a key instead. That also lets
// Pulumi reach it without AWS credentials, which would otherwise shadow the ones
// that a program's own providers need.
type buckets struct {
	db       *bbolt.DB
	server   http.Handler
	key      string
	endpoint string
}

func openBuckets(file, baseURL, key string) (*buckets, error) {
	db, err := bbolt.Open(file, 0o600, &bbolt.Options{Timeout: time.Second})
	if err != nil {
		return nil, fmt.Errorf("opening %s: %w", file, err)
	}
	backend := &copyingBackend{Backend: s3bolt.New(db)}
	for _, name := range []string{stateBucket, artifactBucket} {
		if err := backend.CreateBucket(name); err != nil && !gofakes3.IsAlreadyExists(err) {
			return nil, errors.Join(err, db.Close())
		}
	}
	server := http.StripPrefix(s3Path+key, gofakes3.New(backend).Server())
	return &buckets{db, server, key, baseURL + s3Path + key}, nil
}

func (b *buckets) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	key, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, s3Path), "/")
	if subtle.ConstantTimeCompare([]byte(key), []byte(b.key)) != 1 {
		http.Error(w, "use the backend URL from pulumiEnv in local.json", http.StatusForbidden)
		return
	}
	b.server.ServeHTTP(w, r)
}

// backend returns the Pulumi backend URL of the state bucket.
func (b *buckets) backend() string {
	return fmt.Sprintf("s3://%s?endpoint=%s&use_path_style=true&region=%s&anonymous=true&response_checksum_validation=when_required", stateBucket, b.endpoint, region)
}

func (b *buckets) client() *s3.Client {
	return s3.New(s3.Options{
		BaseEndpoint: &b.endpoint, UsePathStyle: true, Region: region,
		Credentials:                credentials.NewStaticCredentialsProvider("local", "local", ""),
		ResponseChecksumValidation: aws.ResponseChecksumValidationWhenRequired,
	})
}
