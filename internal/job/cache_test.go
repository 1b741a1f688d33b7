package job

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// Local mode keeps its plugins, so only a task with a home of its own shows this.
func TestOnlyPluginsThatAreAskedForByVersionOutliveARun(t *testing.T) {
	t.Setenv(protocol.EnvWorkDir, "")
	var (
		objects sync.Map
		calls   atomic.Int64
	)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		stored, found := objects.Load(r.URL.Path)
		switch {
		case r.Method == http.MethodPut:
			objects.Store(r.URL.Path, string(body))
		case strings.Contains(r.URL.Path, "/cache/"):
			calls.Add(1)
			var e protocol.CacheEntry
			_ = json.Unmarshal(body, &e)
			_ = json.NewEncoder(w).Encode(protocol.UploadTarget{URL: "http://" + r.Host + "/" + entryName(e)})
		case found:
			_, _ = io.WriteString(w, stored.(string))
		default:
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(server.Close)
	write := func(file, content string) {
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	}
	// attempt returns the plugins that a task has after its install step. Pulumi then fetches some files.
	attempt := func(home, work, program, providers string, fetched ...string) []string {
		r := newRunner(&session{client: protocol.Client{URL: server.URL}}, protocol.Job{Checkout: protocol.Checkout{Dir: "."}, Cache: protocol.Cache{Writes: true}})
		r.dir, r.env = work, []string{"HOME=" + home, "PATH=" + home}
		r.job.Settings.Setup.Install = config.InstallNone
		openStandIn(t, r, `[ "$1" != stack ] || echo '{"deployment": {"resources": [`+providers+`]}}'`)
		write(filepath.Join(home, "pulumi-resource-onpath"), "")
		write(filepath.Join(r.projectDir(), "Pulumi.yaml"), "name: app\n"+program)
		write(filepath.Join(r.pluginsDir(), "resource-image-v1.0.0", "program"), "")
		r.openCache(t.Context())
		require.NoError(t, r.install(t.Context()))
		plugins := cache.Plugins(r.pluginsDir())
		for _, file := range fetched {
			write(filepath.Join(r.pluginsDir(), file), "")
		}
		r.closeCache(true)
		require.NoError(t, r.putAside())
		return plugins
	}
	provider := func(name, inputs string) string {
		return `{"type": "pulumi:providers:` + name + `", "inputs": {` + inputs + `}}`
	}
	const aws7, image = "resource-aws-v7.0.0", "resource-image-v1.0.0"
	pinned, unpinned := provider("aws", `"version": "7.0.0"`), provider("aws", "")

	attempt(t.TempDir(), t.TempDir(), "runtime: yaml\nresources: {a: {type: onpath:File}}", "")
	require.Zero(t, calls.Load(), "there is nothing to cache")

	for name, c := range map[string]struct {
		program, providers, later string
		kept                      bool
	}{
		"YAML with a version":    {"runtime: yaml\nresources: {a: {type: aws:s3:Bucket, options: {version: 7.0.0}}}", pinned, pinned, true},
		"YAML without":           {"runtime: yaml\nresources: {a: {type: aws:s3:Bucket}}", pinned, pinned, false},
		"an SDK":                 {"runtime: any", pinned, pinned, true},
		"no SDK":                 {"runtime: any", unpinned, unpinned, false},
		"both":                   {"runtime: any", pinned + "," + unpinned, pinned + "," + unpinned, false},
		"a version that is gone": {"runtime: any", pinned, unpinned, false},
		"a bridged provider":     {"runtime: any", provider("x", `"version": "2.0.0", "__internal": {"name": "aws", "version": "7.0.0"}`), pinned, true},
		"a package with one":     {"runtime: any\npackages: {aws: aws@7.0.0}", pinned, pinned, true},
		"a package without":      {"runtime: any\npackages: {aws: aws}", pinned, pinned, false},
	} {
		objects.Clear()
		want := map[bool][]string{true: {aws7, image}, false: {image}}[c.kept]
		home, work := t.TempDir(), t.TempDir()
		attempt(home, work, c.program, c.providers+","+provider("image", `"version": "1.0.0"`)+","+provider("half", `"version": "1.0.0"`),
			aws7+"/program", "resource-half-v1.0.0/program", "resource-half-v1.0.0.partial", "notes/file")
		require.Equal(t, want, attempt(t.TempDir(), t.TempDir(), c.program, c.later), "%s, in a new task", name)
		objects.Clear()
		require.Equal(t, want, attempt(home, work, c.program, c.later), "%s, in a warm task", name)
	}
}

// openStandIn gives a runner a workspace whose Pulumi says its version, and otherwise runs a script.
func openStandIn(t *testing.T, r *runner, script string) {
	bin := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "pulumi"), []byte("#!/bin/sh\n[ \"$1\" != version ] || exec echo v3.277.0\n"+script+"\n"), 0o700)) //nolint:gosec // It is a program.
	t.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	require.NoError(t, os.MkdirAll(r.projectDir(), 0o700))
	workspace, err := pulumi.Open(t.Context(), pulumi.Options{Dir: r.projectDir(), Log: r.log, Redactor: r.redactor})
	require.NoError(t, err)
	r.workspace = workspace
}
