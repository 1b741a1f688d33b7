package accounts

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/test/fakecloudtrail"
)

const (
	taskRegion = "us-east-1"
	taskKey    = "task"
)

// cloud plays ECS's credentials, STS, CloudTrail and S3. It tells callers apart by their access keys: the
// task's is taskKey, and that of an assumed role is its account and its name.
type cloud struct {
	t     *testing.T
	url   string
	s3    http.Handler
	trail fakecloudtrail.AWS

	mu      sync.Mutex
	changes []string
	// versioning holds that of the buckets which someone has changed, or "gone".
	versioning map[string]string
}

func startCloud(t *testing.T) *cloud {
	buckets := s3mem.New()
	for _, name := range []string{"state", "artifacts", "theirs"} {
		require.NoError(t, buckets.CreateBucket(name))
	}
	c := &cloud{t: t, s3: gofakes3.New(buckets).Server(), versioning: map[string]string{}}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

// env is what ECS gives a task. The proxy brings here whatever would otherwise go to AWS.
func (c *cloud) env() []string {
	return []string{
		"AWS_REGION=" + taskRegion, "AWS_DEFAULT_REGION=" + taskRegion, "AWS_CONTAINER_CREDENTIALS_FULL_URI=" + c.url + "/credentials",
		"AWS_ENDPOINT_URL_S3=" + c.url, "AWS_ENDPOINT_URL_STS=" + c.url, "AWS_ENDPOINT_URL_CLOUDTRAIL=" + c.url,
		"HTTPS_PROXY=" + c.url, "HTTP_PROXY=" + c.url,
	}
}

var signer = regexp.MustCompile(`Credential=([^/]+)/\d+/([^/]+)/([^/]+)/`)

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	expires := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
	bucket, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	var key, region, service string
	if match := signer.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
		key, region, service = match[1], match[2], match[3]
	}
	switch {
	case bucket == "credentials":
		_, _ = fmt.Fprintf(w, `{"AccessKeyId": %q, "SecretAccessKey": "s", "Token": "t", "Expiration": %q}`, taskKey, expires)
	case fakecloudtrail.Serves(r) && (key == taskKey || r.FormValue("Action") != "AssumeRole"):
		c.trail.ServeHTTP(w, r)
	case bucket == "artifacts",
		bucket == "state" && key == taskKey && region == taskRegion,
		bucket == "theirs" && key == "222222222222-apply" && region == "eu-west-1":
		c.s3.ServeHTTP(w, r)
	case service != "s3" || bucket == "state" || bucket == "theirs":
		c.t.Errorf("denied to %q in %q: %s %s", key, region, r.Method, r.URL)
		http.Error(w, "<Error><Code>AccessDenied</Code></Error>", http.StatusForbidden)
	case r.URL.Query().Has("versioning"):
		c.mu.Lock()
		defer c.mu.Unlock()
		if status := c.versioning[bucket]; status == "gone" {
			http.Error(w, "<Error><Code>NoSuchBucket</Code></Error>", http.StatusNotFound)
		} else {
			_, _ = fmt.Fprintf(w, "<VersioningConfiguration><Status>%s</Status></VersioningConfiguration>", status)
		}
	default:
		c.mu.Lock()
		defer c.mu.Unlock()
		c.changes = append(c.changes, strings.Join([]string{r.Method, bucket, key, region}, " "))
	}
}

// take returns what has been done to programs' buckets since it was last called, by whom and where.
func (c *cloud) take() (changes []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	changes, c.changes = c.changes, nil
	return changes
}
