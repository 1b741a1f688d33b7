package job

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
		r := &runner{dir: t.TempDir()}
		r.job.Dir = "app"
		require.NoError(t, os.MkdirAll(r.projectDir(), 0o700))
		require.NoError(t, os.WriteFile(filepath.Join(r.projectDir(), "package.json"), nil, 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(r.checkoutDir(), c.file), []byte(c.content), 0o600))
		require.Equal(t, c.covers, r.belongs(config.Project{Runtime: "nodejs"}, r.checkoutDir()), c.content)
	}
}

// installed runs the install step on some files, in which -> makes a link. It returns the
// commands that were started, each after its folder. A build makes dist/index.js.
func installed(t *testing.T, setup config.Setup, files map[string]string) (string, error) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }))
	t.Cleanup(server.Close)
	r := newRunner(&session{client: protocol.Client{URL: server.URL}}, protocol.Job{Checkout: protocol.Checkout{Dir: "app"}})
	r.dir, r.job.Settings.Setup, r.job.Settings.Speed.NoCache = t.TempDir(), setup, true
	for name, content := range files {
		file := filepath.Join(r.checkoutDir(), name)
		require.NoError(t, os.MkdirAll(filepath.Dir(file), 0o700))
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			require.NoError(t, os.Symlink(filepath.Join(r.checkoutDir(), target), file))
		} else {
			require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
		}
	}
	bin, journal := t.TempDir(), filepath.Join(r.dir, "journal")
	script := `echo ".${PWD##*/` + filepath.Base(r.checkoutDir()) + `}: ${0##*/} $*${UV_PROJECT_ENVIRONMENT:+ into ${UV_PROJECT_ENVIRONMENT##*/}}${NPM_CONFIG_WORKSPACE_DIR:+ alone}" >>` + journal + `
[ "$2" != build ] || { [ ! -e broken ] && mkdir -p dist && touch dist/index.js; }`
	for program := range strings.FieldsSeq("node python3 npm pnpm yarn go uv") {
		require.NoError(t, os.WriteFile(filepath.Join(bin, program), []byte("#!/bin/sh\n"+script), 0o700)) //nolint:gosec // It is a program.
	}
	r.env = []string{"PATH=" + bin + ":/usr/bin:/bin"}
	openStandIn(t, r, script)
	r.selected = r.workspace
	r.openCache(t.Context())
	err := r.install(t.Context())
	r.closeCache(false)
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

func TestOldValuesAreHiddenWhereAWithheldSecretMayBeInTheClear(t *testing.T) {
	withheld := map[string]config.Value{"A": {Secret: "withheld"}}
	for name, settings := range map[string]config.Stack{
		"config": {Config: withheld}, "env": {Env: withheld}, "installEnv": {Setup: config.Setup{InstallEnv: withheld}},
		"files": {Setup: config.Setup{Files: map[string]string{"key.pem": "withheld"}}},
	} {
		r := &runner{}
		r.job.Settings, r.job.Withheld = settings, []string{"withheld"}
		require.Equal(t, name != "config", r.flags().HideOld, name)
	}
}
