package job

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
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
