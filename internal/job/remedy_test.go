package job

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRemedies(t *testing.T) {
	// As Go says it, and as Git and npm do.
	for _, message := range []string{syscall.ENOSPC.Error(), "fatal: write error: No space left on device"} {
		require.Contains(t, withRemedy(message), "disk is full. Raise disk in the profile")
	}
	require.Equal(t, "something else", withRemedy("something else"))
}

// The end-to-end tests have the errors that can be had here. These are as their sources word them.
func TestRemediesOfOtherRuntimesAndClouds(t *testing.T) {
	for message, remedy := range map[string]string{
		"Missing required configuration variable 'app:size'":                            "under `config`",
		"Required output 'vpcId' does not exist on stack 'organization/base/dev'.":      "under `dependsOn`",
		"api error AccessDenied: User: x is not authorized to perform: s3:CreateBucket": "preview role",
		"PULUMI_ACCESS_TOKEN must be set for login during non-interactive CLI sessions": "needs a token",
		"github.com/pulumi/pulumi-aws/sdk/v7/go/aws/ec2: /go/compile: signal: killed":   "Raise memory in the profile. Go needs about 8192",
		"Cannot connect to the Docker daemon at unix:///var/run/docker.sock":            "no Docker daemon",
	} {
		require.Contains(t, withRemedy(message), remedy)
	}
}
