package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

// emptyService answers as Pulumi's service does for someone who has no stacks.
func emptyService(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("a preview sent %s %s", r.Method, r.URL)
		}
		switch r.URL.Path {
		case "/api/user":
			fmt.Fprint(w, `{"githubLogin": "tester", "organizations": [{"githubLogin": "acme"}]}`)
		case "/api/capabilities":
			fmt.Fprint(w, `{"capabilities": []}`)
		default:
			http.Error(w, `{"code": 404, "message": "not found"}`, http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestANewStackOfPulumisServiceIsPreviewedOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	l := harness.StartLocal(t)
	l.SetSecret("token", "pul-for-loopback")
	repo := l.Repo("infra")
	common := ", stack: acme/dev, mode: preview, env: {PULUMI_ACCESS_TOKEN: {secret: token}}, backend: '" + emptyService(t) + "'"
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app"+common, "dir: user"+common, "dir: esc"+common))
	program(repo, "name: a")
	repo.Write("user/Pulumi.yaml", "name: user\nruntime: yaml\nresources: {app: {type: pulumi:pulumi:StackReference, properties: {name: acme/app/dev}}}\n")
	repo.Write("esc/Pulumi.yaml", "name: esc\nruntime: yaml\n")
	repo.Write("esc/Pulumi.dev.yaml", "environment: [team/shared]\n")
	repo.Ship()
	require.Equal(t, change.Counts{Create: 2, Root: change.Create}, l.Ended(app, lifecycle.Succeeded).Changes)
	require.Contains(t, l.Ended("user/dev", lifecycle.Failed).Error, "because it refers to another stack; create it empty with `pulumi stack init acme/dev`")
	require.Contains(t, l.Ended("esc/dev", lifecycle.Failed).Error, "because it imports ESC environments")
}
