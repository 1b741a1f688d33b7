//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/test/harness"
)

func TestTheRolesOfATargetAccount(t *testing.T) {
	file := filepath.Join(harness.Root(), "examples", "account-roles.yaml")
	lint(t, file)
	data, err := os.ReadFile(file)
	require.NoError(t, err)
	var roles object
	require.NoError(t, yaml.Unmarshal(data, &roles))

	for _, kind := range []string{"Preview", "Apply"} {
		role := at(roles, "Resources", kind, "Properties")
		require.Equal(t, []any{object{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": object{"AWS": object{"Ref": kind + "TaskRole"}}}},
			list(role, "AssumeRolePolicyDocument", "Statement"), "it trusts its own side of the profile, and nothing else")
		shape := text(roles, "Parameters", kind+"TaskRole", "AllowedPattern")
		require.Regexp(t, shape, "arn:aws:iam::111111111111:role/stackrun/stackrun-ProfilesdefaultApplyRole1A2B-c3D4")
		for _, wider := range []string{"*", "111111111111", "arn:aws:iam::111111111111:root", "arn:aws:iam::111111111111:role/*"} {
			require.NotRegexp(t, shape, wider)
		}
		require.Equal(t, "", at(roles, "Parameters", kind+"Policies", "Default"))
		require.Equal(t, []any{
			"No" + kind + "Policies",
			[]any{object{"Fn::Sub": "arn:${AWS::Partition}:iam::aws:policy/job-function/ViewOnlyAccess"}},
			object{"Ref": kind + "Policies"},
		}, list(role, "ManagedPolicyArns", "Fn::If"))
	}
}
