package install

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
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/protocol"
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
	// plugins returns the plugins that a task has after its install step. Pulumi then fetches some files.
	plugins := func(home, work, program, providers string, fetched ...string) []string {
		t.Setenv("HOME", home)
		job := protocol.Job{Checkout: protocol.Checkout{Dir: "."}}
		job.Cache.Writes, job.Settings.Setup.Install = true, config.InstallNone
		r := openStep(t, server.URL, job, work, home, `[ "$1" != stack ] || echo '{"deployment": {"resources": [`+providers+`]}}'`)
		write(filepath.Join(home, "pulumi-resource-onpath"), "")
		write(filepath.Join(r.Source.ProjectDir, "Pulumi.yaml"), "name: app\n"+program)
		write(filepath.Join(r.pluginsDir(), "resource-image-v1.0.0", "program"), "")
		require.NoError(t, Run(t.Context(), r.Workspace, r.cache))
		has := cache.Plugins(r.pluginsDir())
		for _, file := range fetched {
			write(filepath.Join(r.pluginsDir(), file), "")
		}
		r.cache.Close(true)
		require.NoError(t, r.cache.PutAside())
		return has
	}
	provider := func(name, inputs string) string {
		return `{"type": "pulumi:providers:` + name + `", "inputs": {` + inputs + `}}`
	}
	const aws7, image = "resource-aws-v7.0.0", "resource-image-v1.0.0"
	pinned, unpinned := provider("aws", `"version": "7.0.0"`), provider("aws", "")

	plugins(t.TempDir(), t.TempDir(), "runtime: yaml\nresources: {a: {type: onpath:File}}", "")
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
		plugins(home, work, c.program, c.providers+","+provider("image", `"version": "1.0.0"`)+","+provider("half", `"version": "1.0.0"`),
			aws7+"/program", "resource-half-v1.0.0/program", "resource-half-v1.0.0.partial", "notes/file")
		require.Equal(t, want, plugins(t.TempDir(), t.TempDir(), c.program, c.later), "%s, in a new task", name)
		objects.Clear()
		require.Equal(t, want, plugins(home, work, c.program, c.later), "%s, in a warm task", name)
	}
}

// openStep opens a workspace with bin on its PATH. Its Pulumi says its version, and otherwise runs a script.
func openStep(t *testing.T, api string, job protocol.Job, dir, bin, script string) *step {
	require.NoError(t, os.WriteFile(filepath.Join(bin, "pulumi"), []byte("#!/bin/sh\n[ \"$1\" != version ] || exec echo v3.277.0\n"+script+"\n"), 0o700)) //nolint:gosec // It is a program.
	t.Setenv("PATH", bin+":/usr/bin:/bin")
	t.Setenv("PULUMI_HOME", "")
	code := source.At(attempt.New(&attempt.Client{HTTP: protocol.Client{URL: api}}, job, dir, nil))
	require.NoError(t, os.MkdirAll(code.ProjectDir, 0o700))
	w, err := workspace.Open(t.Context(), code, nil)
	require.NoError(t, err)
	return &step{w, OpenCache(t.Context(), w.Attempt)}
}

func TestAWarmTaskKeepsNoLogOfAnInstall(t *testing.T) {
	const log, download = "packages/npm_config_cache/_logs/1.log", "packages/npm_config_cache/_cacache/a"
	e := &entry{dir: t.TempDir(), paths: []string{packagesFolder}, skip: unwantedDownload.MatchString}
	require.NoError(t, os.CopyFS(e.dir, fstest.MapFS{log: {}, download: {}}))
	require.NoError(t, e.dropSkipped())
	require.Equal(t, []bool{false, true}, []bool{source.Exists(e.dir, log), source.Exists(e.dir, download)})
}
