package accounts

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/fakecloudtrail"
	"github.com/stackrun/stackrun/test/harness"
)

func TestLocalModeLooksUpAsTheStackWouldAndTellsOfACallThatArrivesLate(t *testing.T) {
	t.Parallel()
	var received sync.Map
	sink := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		received.Store(r.URL.Path, string(body))
	}))
	t.Cleanup(sink.Close)
	awaitMessage := func(path, text string) (body string) {
		harness.Eventually(t, path+" gets "+text, func() bool {
			last, _ := received.Load(path)
			body, _ = last.(string)
			return strings.Contains(body, text)
		})
		return body
	}
	file := filepath.Join(t.TempDir(), "installation.yaml")
	require.NoError(t, os.WriteFile(file, []byte(`notifications:
  slack: {url: {secret: slack}}
  hook: {type: webhook, url: {secret: hook}, secret: {secret: key}, on: [drifted]}`), 0o600))
	aws, l := startCloud(t), harness.StartLocal(t, "--installation="+file,
		"AWS_ACCESS_KEY_ID=222222222222-dev", "AWS_SECRET_ACCESS_KEY=a-secret-key", "--pass-env=AWS_*")
	for name, value := range map[string]string{"slack": sink.URL + "/slack", "hook": sink.URL + "/hook", "key": "a-signing-key"} {
		l.SetSecret(name, value)
	}
	repo := l.Repo("infra")
	repo.Write("app/Pulumi.yaml", "name: app\nruntime: yaml\nresources:\n  "+bucket("logs")+"\n")
	repo.Write("stackrun.yaml", fmt.Sprintf("stacks:\n  - dir: app\n    env: {AWS_REGION: eu-west-1, AWS_ENDPOINT_URL: %q, HTTPS_PROXY: %[1]q}\n", aws.url))
	repo.Ship()
	l.Ended("app/dev", lifecycle.Succeeded)

	aws.mu.Lock()
	aws.versioning["logs"] = "Suspended"
	aws.mu.Unlock()
	call := fakecloudtrail.Event{
		Account: "222222222222", Region: "eu-west-1", At: time.Now(), Action: "s3:PutBucketVersioning",
		Identity: fakecloudtrail.Session("222222222222", "Admin", "<!channel>"), Parameters: `{"bucketName": "logs"}`,
	}
	l.Stackrun("run", "app/dev", "drift", "--wait")
	awaitMessage("/slack", `logs.versioning\nCloudTrail on logs: no write call names it since`)

	aws.trail.Add(call)
	const who = "arn:aws:sts::222222222222:assumed-role/Admin/<!channel>"
	l.Stackrun("run", "app/dev", "drift", "--wait")
	id := l.Runs()[0].ID
	require.Contains(t, l.Stackrun("show", id), "CloudTrail: s3:PutBucketVersioning by "+who+" at ")
	trail := l.Show(id).Diff.Resources[0].Trail
	require.Equal(t, who, trail.Calls[0].Who)
	require.Contains(t, awaitMessage("/slack", "CloudTrail on logs: s3:PutBucketVersioning by"), `Admin/\u0026lt;!channel\u0026gt;`)
	require.Equal(t, *trail, harness.Decode[lifecycle.Announcement](t, awaitMessage("/hook", id)).Causes[0].Trail)
}
