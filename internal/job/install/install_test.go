package install

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/protocol"
)

func TestALockFileAboveAProgramCoversOnlyItsMembers(t *testing.T) {
	for _, c := range []struct {
		file, content string
		covers        bool
	}{
		{"package-lock.json", `{"packages": {"app": {"name": "app"}}}`, true},
		{"package-lock.json", `{"packages": {"node_modules/wrappy": {}, "node_modules/app": {}}}`, false},
		{"pnpm-lock.yaml", "importers:\n\n  .: {}\n\n  app:\n    dependencies: {}\n", true},
		{"pnpm-lock.yaml", "importers:\n\n  .:\n    dependencies:\n      app:\n        specifier: ^1\n", false},
	} {
		r := &step{Workspace: &workspace.Workspace{Source: source.At(&attempt.Attempt{Dir: t.TempDir(), Job: protocol.Job{Checkout: protocol.Checkout{Dir: "app"}}})}}
		require.NoError(t, os.MkdirAll(r.Source.ProjectDir, 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(r.Source.ProjectDir, "package.json"), nil, 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(r.Source.Root, c.file), []byte(c.content), 0o600))
		require.Equal(t, c.covers, r.belongs(config.Project{Runtime: "nodejs"}, r.Source.Root), c.content)
	}
}

// installed runs the install step on some files, in which -> makes a link. It returns the
// commands that were started, each after its folder. A build makes dist/index.js.
func installed(t *testing.T, setup config.Setup, files map[string]string) (string, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	t.Cleanup(server.Close)
	job, work := protocol.Job{Checkout: protocol.Checkout{Dir: "app"}}, t.TempDir()
	job.Settings.Setup, job.Settings.Speed.NoCache = setup, true
	root := source.At(&attempt.Attempt{Dir: work}).Root
	for name, content := range files {
		file := filepath.Join(root, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			require.NoError(t, os.Symlink(filepath.Join(root, target), file))
		} else {
			require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		}
	}
	bin, journal := t.TempDir(), filepath.Join(work, "journal")
	script := `echo ".${PWD##*/` + filepath.Base(root) + `}: ${0##*/} $*${UV_PROJECT_ENVIRONMENT:+ into ${UV_PROJECT_ENVIRONMENT##*/}}${NPM_CONFIG_WORKSPACE_DIR:+ alone}" >>` + journal + `
[ "$2" != build ] || { [ ! -e broken ] && mkdir -p dist && touch dist/index.js; }`
	for program := range strings.FieldsSeq("node python3 npm pnpm yarn go uv") {
		require.NoError(t, os.WriteFile(filepath.Join(bin, program), []byte("#!/bin/sh\n"+script), 0o700)) //nolint:gosec // It is a program.
	}
	r := openStep(t, server.URL, job, work, bin, `[ "$1" != stack ] || exit 0; `+script)
	err := Run(t.Context(), r.Workspace, r.cache)
	r.cache.Close(false)
	started, _ := os.ReadFile(journal)
	return strings.ReplaceAll(strings.TrimSpace(strings.ReplaceAll(string(started), " --non-interactive --color=never", "")), "\n", "; "), err
}

func TestTheInstallDoesWhatTheProjectAsksFor(t *testing.T) {
	for _, c := range []struct{ project, files, want string }{
		{"nodejs", "app/yarn.lock app/package-lock.json", "./app: yarn install --frozen-lockfile"},
		{"{name: nodejs, options: {packagemanager: npm}}", "app/yarn.lock app/package-lock.json", "./app: npm ci"},
		{"{name: nodejs, options: {packagemanager: pnpm}}", "app/package-lock.json", "./app: pulumi install --no-plugins"},
		{"nodejs", "pnpm-workspace.yaml pnpm-lock.yaml app/pnpm-lock.yaml", "./app: pnpm install --frozen-lockfile alone"},
		{"hcl", "", "./app: pulumi install"},
		{"nodejs\npackages: {c: ../c, aws: aws@7.0.0}", "app/package-lock.json app/sdks/c c/PulumiPlugin.yaml", "./app: npm ci; ./c: pulumi install --no-plugins"},
		{"nodejs\npackages: {c: {source: ../c}}", "app/package-lock.json c/PulumiPlugin.yaml", "./app: pulumi install --no-plugins"},
		{"go", "go.work app/go.mod", ".: go mod download"},
		{"go", "go.sum app/go.mod", "./app: pulumi install --no-plugins"},
		{"python", "uv.lock pyproject.toml app/pyproject.toml", "./app: uv sync --locked"},
		{"{name: python, options: {toolchain: uv, virtualenv: own}}", "app/uv.lock app/requirements.txt", "./app: uv sync --locked into own"},
		{"{name: python, options: {toolchain: pip}}", "uv.lock", "./app: pulumi install --no-plugins"},
		{"python", "uv.lock app/requirements.txt", "./app: pulumi install --no-plugins"},
	} {
		files := map[string]string{"app/Pulumi.yaml": "name: app\nruntime: " + c.project}
		for file := range strings.FieldsSeq(c.files) {
			files[file] = ""
		}
		started, err := installed(t, config.Setup{}, files)
		require.NoError(t, err)
		require.Equal(t, c.want, started, c)
	}
}
