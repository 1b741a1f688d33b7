//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/standin"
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

	require.Equal(t, []any{object{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": object{"AWS": object{"Ref": "ApiRole"}}}},
		list(roles, "Resources", "Trail", "Properties", "AssumeRolePolicyDocument", "Statement"))

	preview, apply, stack := iamARN("role/Preview"), iamARN("role/Apply"), awsARN("cloudformation", "stack/roles/1")
	filled := strings.NewReplacer(`{"Fn::GetAtt": [Preview, Arn]}`, strconv.Quote(preview), `{"Fn::GetAtt": [Apply, Arn]}`, strconv.Quote(apply),
		`{Ref: "AWS::StackId"}`, strconv.Quote(stack), "{Ref: Preview}", "Preview", "{Ref: Apply}", "Apply",
		"${AWS::Partition}", "aws", "${AWS::AccountId}", standin.Account).Replace(regexp.MustCompile(`\{"Fn::Sub": ("[^"]+")\}`).ReplaceAllString(string(data), "$1"))
	require.NoError(t, yaml.Unmarshal([]byte(filled), &roles))
	tp := &template{t: t, shell: synthShell(t, ""), resources: object{"Guard": at(roles, "Resources", "Guard"), "PreviewGuard": at(roles, "Resources", "PreviewGuard")}}
	toolkit := standin.Account + "-us-east-1"
	forbidden := slices.Concat(
		calls("iam", "UpdateAssumeRolePolicy AttachRolePolicy DeleteRolePolicy", preview, nil), calls("iam", "UpdateAssumeRolePolicy PassRole", apply, nil),
		calls("cloudformation", "UpdateStack", stack, nil),
		calls("sts", "AssumeRole", iamARN("role/cdk-hnb659fds-deploy-role-"+toolkit), nil),
		calls("iam", "PassRole", iamARN("role/cdk-hnb659fds-cfn-exec-role-"+toolkit), nil),
		calls("s3", "PutObject", "arn:aws:s3:::cdk-hnb659fds-assets-"+toolkit+"/code.zip", nil),
		calls("ecr", "PutImage", awsARN("ecr", "repository/cdk-hnb659fds-container-assets-"+toolkit), nil))
	tp.requireEachDenyIsNeeded(".", slices.Concat(by(preview, forbidden), by(apply, forbidden), by(preview, calls("cloudtrail", "LookupEvents", "*", nil))))
}
