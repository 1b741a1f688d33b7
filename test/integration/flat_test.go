//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

func TestAPinnedPulumiTakesOverAStackOfTheFlatLayout(t *testing.T) {
	old, err := filepath.EvalSymlinks(harness.Tool(t, "old-pulumi"))
	require.NoError(t, err)
	l, state := harness.StartLocal(t), t.TempDir()
	bin := filepath.Join(l.Data, "pulumi/versions/3.125.0/bin")
	require.NoError(t, os.MkdirAll(bin, 0o700))
	require.NoError(t, os.Symlink(old, filepath.Join(bin, "pulumi")))
	// A version's own language host comes before the one on PATH.
	host := "#!/bin/sh\ntouch " + filepath.Join(bin, "used") + "\nexec " + harness.Binary("pulumi-language-content") + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(bin, "pulumi-language-content"), []byte(host), 0o700))

	repo := l.Repo("infra")
	repo.Write("Pulumi.yaml", "name: app\nruntime: content\n")
	repo.Write("content", "one")
	stock := l.Pulumi(repo.Dir)
	stock.Env = append(stock.Env, "PULUMI_BACKEND_URL=file://"+state, "PULUMI_DIY_BACKEND_LEGACY_LAYOUT=true")
	stock.Run(old, "stack", "init", "dev")
	stock.Run(old, "up", "--yes", "--skip-preview")
	require.FileExists(t, filepath.Join(state, ".pulumi/stacks/dev.json"))

	entry := "install: none, backend: 'file://" + state + "'"
	repo.Write("stackrun.yaml", l.Cloud.Settings(entry))
	repo.Ship()
	require.Contains(t, l.Ended("app/dev", lifecycle.Failed).Error, "Give the stack `pulumiVersion: 3.274.1`")

	repo.Write("stackrun.yaml", l.Cloud.Settings(entry+", pulumiVersion: 3.125.0"))
	repo.Ship()
	require.Equal(t, "no resource changes", l.Ended("app/dev", lifecycle.Succeeded).Changes.String())
	repo.Write("content", "two")
	repo.Ship()
	run := l.Ended("app/dev", lifecycle.Succeeded)
	require.Contains(t, l.Stackrun("logs", run.ID), "with Pulumi 3.125.0")
	require.Equal(t, []string{"two"}, l.Cloud.Contents("a"))
	points, _ := filepath.Glob(filepath.Join(state, ".pulumi/backups/dev/stackrun-*"))
	require.NotEmpty(t, points)
	require.FileExists(t, filepath.Join(bin, "used"))
}
