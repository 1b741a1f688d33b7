//go:build real

package real

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
)

func TestPulumiCloudIsNotRestoredToBeforeTheStackWasCreatedAgain(t *testing.T) {
	t.Parallel()
	_, p := newService(t)
	s := start(t, p)
	s.deploy("name: a, content: one")
	second := s.deploy("name: a, content: two")
	third := s.deploy("name: a, content: three")
	s.Stackrun("run", app, "destroy", "--yes")
	s.Ended(app, lifecycle.Succeeded)
	s.Stock.Run("pulumi", "stack", "rm", "--yes", "--preserve-config", "dev")
	s.deploy("name: b, content: anew")

	// The one's version has been given out again, and the other's not yet.
	for _, earlier := range []string{second.ID, third.ID} {
		require.Contains(t, s.Try("stackrun", "restore", app, earlier, "--yes").String(), "created again since that run")
	}
	s.requireOutput("anew")
}

func TestARestorePointOnPulumiCloudOutlastsAWriteJustBeforeIt(t *testing.T) {
	t.Parallel()
	_, p := newService(t)
	s := start(t, p)
	s.deploy("name: a, content: one")
	s.settings("dir: app, hooks: {beforeApply: ['pulumi state protect --all --yes']}")
	second := s.deploy("name: a, content: two")
	s.Stackrun("restore", app, second.ID, "--yes")
	s.requireOutput("one")
}

func TestACrashedUpdateIsCancelledThoughPulumiCloudFailsAtFirst(t *testing.T) {
	t.Parallel()
	cloud, p := newService(t)
	s := start(t, p)
	s.deploy("name: a, content: one")
	s.ship("name: a, content: two, waitFor: go")
	s.Cloud.Await("begin update a")
	cloud.mu.Lock()
	cloud.outage = 2
	cloud.mu.Unlock()
	harness.Crash(t, s.Local, harness.Everything)
	s.Cloud.Release("go")

	retry := s.Ended(app, lifecycle.Succeeded)
	require.Regexp(t, released, s.Stackrun("logs", retry.ID))
	require.NotContains(t, s.Stackrun("logs", retry.ID), "does not say whether an update is running")
	cloud.mu.Lock()
	defer cloud.mu.Unlock()
	require.Zero(t, cloud.outage)
}
