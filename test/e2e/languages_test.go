package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/registry"
)

// addSettings adds keys to the stackrun.yaml that init has written.
func addSettings(t *testing.T, repo *harness.Repo, format string, args ...any) {
	settings, err := os.ReadFile(filepath.Join(repo.Dir, "stackrun.yaml"))
	require.NoError(t, err)
	repo.Write("stackrun.yaml", string(settings)+fmt.Sprintf(format, args...)+"\n")
}

// In testdata/python, app is installed by pip, and report, which reads app's output, by uv.
func TestPythonGoesFromAPushThroughApprovalToADeploy(t *testing.T) {
	t.Parallel()
	index := registry.Start(t)
	env := index.Python()
	index.Wheel("words", "1.0.0", map[string]string{"words.py": `WORD = "installed"`})
	l := harness.StartLocal(t, append(env, "--pass-env=PIP_*,UV_*")...)
	repo := l.Repo("infra")
	repo.Env = append(repo.Env, env...)
	require.NoError(t, os.CopyFS(repo.Dir, os.DirFS("testdata/python")))
	uv, _, _ := strings.Cut(strings.TrimPrefix(env[0], "PATH="), string(os.PathListSeparator))
	repo.Run(filepath.Join(uv, "uv"), "lock", "--directory", "report")
	repo.Run("stackrun", "init")
	addSettings(t, repo, "defaults: {env: {TESTCLOUD_DIR: %q}}", l.Cloud.Dir)
	edit := func(file, old, edited string) {
		content, err := os.ReadFile(filepath.Join(repo.Dir, file))
		require.NoError(t, err)
		require.Contains(t, string(content), old)
		repo.Write(file, strings.Replace(string(content), old, edited, 1))
	}
	edit("stackrun.yaml", "dir: app\n", "dir: app\n    approval: always\n")
	repo.Ship()

	run := l.Ended(app, lifecycle.AwaitingApproval)
	require.Regexp(t, `content.*"installed"`, l.Stackrun("show", run.ID))
	require.Empty(t, l.Cloud.Journal())
	l.Stackrun("approve", run.ID)
	require.Regexp(t, `Successfully installed .*words-1.0.0`, lastLog(l, app))
	require.Regexp(t, `(?s)uv sync --locked.*\+ words==1.0.0.*dependencies were saved`, lastLog(l, "report/dev"))
	require.Equal(t, [][]string{{"installed"}, {"INSTALLED"}}, [][]string{l.Cloud.Contents("app"), l.Cloud.Contents("report")})

	edit("stackrun.yaml", "dir: report\n", "dir: report\n    policy: {packs: [policy]}\n")
	edit("report/__main__.py", "words.WORD}", `words.WORD + " again"}`)
	repo.Ship()
	run = l.Ended("report/dev", lifecycle.Failed)
	require.Contains(t, run.Error, "it shouts INSTALLED")
	require.NotContains(t, run.Error, "installed again")
	require.Contains(t, l.Stackrun("logs", run.ID), "dependencies were restored")
	require.Equal(t, []string{"installed"}, l.Cloud.Contents("copy"))

	edit("report/pyproject.toml", `, "words"`, "")
	repo.Ship()
	require.Contains(t, l.Ended("report/dev", lifecycle.Failed).Error, "If uv.lock is out of date, commit a new one")
}
