// Package e2e tests stackrun as people use it: real git pushes to a real
// `stackrun local`, which runs real Pulumi.
package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m, "./test/pulumi-policy-testcloud") }

const app = "app/dev"

// project returns an instance and a repository with the one stack app/dev, not yet committed.
func project(t *testing.T, settings string, resources ...string) (*harness.Local, *harness.Repo) {
	t.Helper()
	t.Parallel()
	l := harness.StartLocal(t)
	repo := l.Repo("infra")
	repo.Write("stackrun.yaml", l.Cloud.Settings("dir: app, "+settings))
	program(repo, resources...)
	return l, repo
}

func program(repo *harness.Repo, resources ...string) {
	repo.Write("app/Pulumi.yaml", harness.Program("app", resources...))
}

func pulumi(l *harness.Local, repo *harness.Repo) harness.Shell {
	return l.Pulumi(filepath.Join(repo.Dir, "app"))
}

type exportedState struct {
	Deployment struct {
		Resources []struct{ URN, ID string }
		Pending   []any `json:"pending_operations"`
		Secrets   struct {
			State struct{ Salt string }
		} `json:"secrets_providers"`
	}
}

func export(t *testing.T, l *harness.Local, repo *harness.Repo) exportedState {
	t.Helper()
	return harness.Decode[exportedState](t, pulumi(l, repo).Run("pulumi", "stack", "export", "--stack", "dev").Stdout)
}

// requireSettled checks that Pulumi ended in good order.
func requireSettled(t *testing.T, l *harness.Local, repo *harness.Repo) exportedState {
	t.Helper()
	require.Zero(t, l.Locks(), "locks")
	state := export(t, l, repo)
	require.Empty(t, state.Deployment.Pending, "pending operations")
	return state
}
