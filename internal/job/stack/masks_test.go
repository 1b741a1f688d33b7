package stack

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/workspace"
)

func TestOldValuesAreHiddenWhereAWithheldSecretMayBeInTheClear(t *testing.T) {
	withheld := map[string]config.Value{"A": {Secret: "withheld"}}
	for name, settings := range map[string]config.Stack{
		"config": {Config: withheld}, "env": {Env: withheld}, "installEnv": {Setup: config.Setup{InstallEnv: withheld}},
		"files": {Setup: config.Setup{Files: map[string]string{"key.pem": "withheld"}}},
	} {
		s := &Stack{Workspace: &workspace.Workspace{Attempt: &attempt.Attempt{}}}
		s.Job.Settings, s.Job.Withheld = settings, []string{"withheld"}
		require.Equal(t, name != "config", s.hidesOld(), name)
	}
}
