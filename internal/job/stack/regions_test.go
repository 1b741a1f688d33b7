package stack

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/test/harness"
)

func TestTheRunThatFirstUsesAnAWSProfileWarnsOfItsIgnoredRegion(t *testing.T) {
	harness.Tool(t, "pulumi")
	for config, warnings := range map[string]int{
		"aws:profile: prod, unset: null": 1, "aws:profile: prod, aws:region: eu-west-1": 0, "aws:profile: dev": 0, "": 0,
	} {
		dir := t.TempDir()
		a := attempt.New(nil, protocol.Job{}, dir, nil)
		a.Job.IgnoredRegions = map[string]string{"prod": "eu-west-1"}
		s := &Stack{Workspace: &workspace.Workspace{Attempt: a, Source: &source.Checkout{Attempt: a, Root: dir, ProjectDir: dir}}}
		require.NoError(t, os.WriteFile(filepath.Join(dir, "Pulumi.yaml"), []byte("{name: app, runtime: yaml}"), 0o600))
		require.NoError(t, os.WriteFile(s.Source.ConfigFile(), []byte("config: {"+config+"}"), 0o600))
		var err error
		s.Pulumi, err = pulumi.Open(t.Context(), pulumi.Options{
			Dir: dir, Env: append(harness.Env(t.TempDir()), "AWS_REGION=us-east-1"), Log: a.Log, Redactor: a.Redactor,
		})
		require.NoError(t, err)
		s.ExplainRegions()
		require.Len(t, a.Found.Warnings, warnings, config)
		for _, warning := range a.Found.Warnings {
			require.Contains(t, warning, "AWS profile prod names the region eu-west-1, but the stack's resources are in us-east-1")
		}
	}
}
