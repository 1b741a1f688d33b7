package attempt

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheTaskRoleIsPassedOnAndStaticKeysAreNot(t *testing.T) {
	kept := []string{"PATH=/bin", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=/v2/x", "AWS_REGION=eu-central-1", "STACKRUN_ATTEMPT=a-1", "MY_A=1"}
	dropped := []string{
		"AWS_ACCESS_KEY_ID=x", "AWS_SECRET_ACCESS_KEY=x", "AWS_SESSION_TOKEN=x", "AWS_PROFILE=x", "AWS_WEB_IDENTITY_TOKEN_FILE=x",
		"STACKRUN_CLAIM_CODE=x", "PULUMI_BACKEND_URL=x", "PATHOLOGICAL=x", "STACKRUN_PASS_ENV=MY_*,STACKRUN_CLAIM_CODE",
	}
	require.Equal(t, kept, inherited(append(dropped, kept...)))
}
