//go:build integration

// Package picture makes the README's picture of a pull request's comment, for `make screenshot`.
// Local mode previews a real change with real Pulumi and posts its comment to the fake
// GitHub. Only the frame and the style around that comment are made up here.
package picture

import (
	_ "embed"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/test/fakehost"
	"github.com/stackrun/stackrun/test/harness"
)

var picture = flag.String("picture", "", "the PNG file to write")

//go:embed frame.html
var frame string

func TestMain(m *testing.M) { harness.Main(m) }

const (
	before = `name: shop
runtime: yaml
resources:
  settings: {type: testcloud:File, properties: {name: settings, content: replicas=2}}
  old-queue: {type: testcloud:File, properties: {name: old-queue}}
`
	after = `name: shop
runtime: yaml
resources:
  settings: {type: testcloud:File, properties: {name: settings, content: replicas=4}}
  cache: {type: testcloud:File, properties: {name: cache}}
`
)

// comment deploys two stacks, opens a pull request that changes them, and returns what stackrun posts.
func comment(t *testing.T) string {
	host := fakehost.Start(t)
	repo := harness.NewRepo(t, host.Serve(config.GitHub, "acme/infra"))
	installation := filepath.Join(t.TempDir(), "installation.yaml")
	require.NoError(t, os.WriteFile(installation, fmt.Appendf(nil, `repositories: [acme/infra]
hosts: {github: {url: %q, webhookSecret: {secret: hook}, token: {secret: token}, readToken: {secret: read}}}
`, host.URL), 0o600))
	local := harness.StartLocal(t, "--installation="+installation)
	for name, value := range map[string]string{"hook": "webhook-secret", "token": fakehost.Token, "read": fakehost.ReadToken} {
		local.SetSecret(name, value)
	}
	host.Subscribe(local.Info.URL+"/hooks/github", "webhook-secret")
	host.Grant("writer")

	repo.Write("stackrun.yaml", local.Cloud.Settings("dir: shop, stack: staging", "dir: shop, stack: prod, approval: destructive"))
	repo.Write("shop/Pulumi.yaml", before)
	repo.Ship()
	host.Pushed("main")
	local.Wait()

	repo.Git("switch", "--quiet", "--create", "cache")
	repo.Write("stackrun.yaml", local.Cloud.Settings("dir: shop, stack: staging, ttl: 7d", "dir: shop, stack: prod, approval: destructive"))
	repo.Write("shop/Pulumi.yaml", after)
	repo.Ship()
	number := host.Open("writer", "cache", "main", false)
	local.Wait()
	comments := host.Comments(number)
	require.Len(t, comments, 1)
	return comments[0].Body
}

func TestPictureOfAComment(t *testing.T) {
	if *picture == "" {
		t.Skip("give -picture FILE, as `make screenshot` does")
	}
	harness.Tool(t, "chromium")
	body := comment(t)
	require.Equal(t, 2, strings.Count(body, "| previewed | **1** | 0 | 1 | 1 |"), body)

	// The comment folds its diffs with HTML, as Git hosts allow.
	markdown := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	var rendered strings.Builder
	require.NoError(t, markdown.Convert([]byte(body), &rendered))
	page := filepath.Join(t.TempDir(), "comment.html")
	require.NoError(t, os.WriteFile(page, []byte(strings.Replace(frame, "COMMENT", rendered.String(), 1)), 0o600))
	harness.Shell{T: t, Env: harness.Env(t.TempDir())}.Run(filepath.Join(harness.Root(), "tools", "screenshot"), *picture, "file://"+page, "1000,620")
}
