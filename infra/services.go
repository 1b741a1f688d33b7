package infra

import (
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

// stateResources are left out of what allow grants, so that a role has just the state that its
// profile names, even in a bucket that others share.
func (b *builder) stateResources() []string {
	resources := []string{bucketARN(b.state.Bucket), bucketARN(b.state.Bucket) + "/*"}
	if b.state.KMSKey != "" {
		resources = append(resources, b.state.KMSKey)
	}
	return resources
}

// readStatements let a preview role read the settings of its profile's services.
func (b *builder) readStatements(profile config.Profile) []statement {
	// API Gateway has one action for all reads, and these return the values of API keys.
	gateway := "arn:" + *awscdk.Aws_PARTITION() + ":apigateway:*::"
	return []statement{
		allowOutside(config.Granted(profile.Allowed()).Read, append(b.stateResources(), gateway+"/apikeys*", gateway+"/usageplans/*/keys*")...),
		allowOutside(profile.Task.Preview.Allow, b.stateResources()...),
	}
}

// writeStatements let an apply role manage its profile's services, and roles that have the boundary.
func (b *builder) writeStatements(profile config.Profile, boundary string) []statement {
	if len(profile.Allowed()) == 0 {
		return nil
	}
	granted, path := config.Granted(profile.Allowed()), b.in.RolePath(profile.Name)
	roles := iamARN("role" + path + "*")
	statements := []statement{
		allowOutside(slices.Concat(granted.Read, granted.Write), b.stateResources()...),
		allow("iam:CreateRole iam:PutRolePermissionsBoundary iam:AttachRolePolicy iam:DetachRolePolicy iam:PutRolePolicy iam:DeleteRolePolicy", roles).
			when("ArnEquals", "iam:PermissionsBoundary", boundary),
		allow("iam:PassRole iam:DeleteRole iam:UpdateRole iam:UpdateRoleDescription iam:UpdateAssumeRolePolicy iam:TagRole iam:UntagRole", roles),
		deny("iam:DeleteRolePermissionsBoundary", roles),
		allow("iam:CreatePolicy iam:DeletePolicy iam:CreatePolicyVersion iam:DeletePolicyVersion iam:SetDefaultPolicyVersion iam:TagPolicy iam:UntagPolicy",
			iamARN("policy"+path+"*")),
		allow("iam:CreateInstanceProfile iam:DeleteInstanceProfile iam:AddRoleToInstanceProfile iam:RemoveRoleFromInstanceProfile "+
			"iam:TagInstanceProfile iam:UntagInstanceProfile", iamARN("instance-profile"+path+"*")),
	}
	if len(granted.LinkedRoles) > 0 {
		statements = append(statements,
			allow("iam:CreateServiceLinkedRole", iamARN("role/aws-service-role/*")).when("StringEquals", "iam:AWSServiceName", granted.LinkedRoles...))
	}
	return append(statements, b.beyondServices(profile)...)
}

// beyondServices denies what a grant of whole services would take in, and no program should have.
func (b *builder) beyondServices(profile config.Profile) []statement {
	const stackTag = "aws:ResourceTag/aws:cloudformation:stack-id"
	logs := func(part string) string { return arn("logs", "log-group:/"+b.in.Name+"/"+part) }
	return append(b.hideSecrets("ssm:*", "secretsmanager:*", func(name string) bool { return !b.mayUse(profile, name) }),
		deny("logs:*", logs("functions"), logs("functions:*"), logs("runners"), logs("runners:*")),
		// stackrun's network, alarms, topic and queue have generated names.
		deny("cloudwatch:* ec2:* sns:* sqs:*", "*").when("StringEquals", stackTag, *awscdk.Aws_STACK_ID()),
		// These would reach stackrun's logs, and every bucket, without naming them.
		deny("logs:PutAccountPolicy s3:PutAccountPublicAccessBlock", "*"),
		// Whoever changes a function has its role, and those of custom resources are often administrators.
		deny("lambda:UpdateFunctionCode lambda:UpdateFunctionConfiguration lambda:AddPermission lambda:Put*", "*").when("StringLike", stackTag, "arn:*"))
}

// mayUse reports whether a profile's stacks may have a secret, under this name or another for the same place.
func (b *builder) mayUse(profile config.Profile, secret string) bool {
	place := b.in.Secrets[secret]
	for name, other := range b.in.Secrets {
		same := other.Parameter == place.Parameter && other.SecretsManager == place.SecretsManager
		if same && slices.ContainsFunc(profile.Secrets, func(pattern string) bool { return config.Matches(pattern, name) }) {
			return true
		}
	}
	return false
}

// boundaryStatements are the most that a role which a program has created may do.
func (b *builder) boundaryStatements(profile config.Profile) []statement {
	if len(profile.Allowed()) == 0 {
		return nil
	}
	runtime := config.Granted(profile.Allowed()).Runtime
	// A boundary is one policy, so it has no room to deny what it does not allow anyway.
	denials := slices.DeleteFunc(append(b.guard(), b.beyondServices(profile)...), func(s statement) bool {
		return !slices.ContainsFunc(strings.Fields(s.actions), func(action string) bool { return config.SharesAction(runtime, action) })
	})
	return append(denials, allow(strings.Join(runtime, " "), "*"), deny("s3:* kms:*", b.stateResources()...),
		// A schedule or a state machine starts a task under another of the program's roles.
		allow("iam:PassRole", iamARN("role"+b.in.RolePath(profile.Name)+"*")))
}

// addBoundary adds the permissions boundary of a profile's programs, and returns its ARN.
// A profile that allows no service has none.
func (b *builder) addBoundary(scope constructs.Construct, profile config.Profile) (string, error) {
	statements := b.boundaryStatements(profile)
	if len(statements) == 0 {
		return "", nil
	}
	if policySize(statements) > maxPolicySize {
		return "", fmt.Errorf("%s: the permissions boundary of profile %s does not fit in IAM's %d characters for a policy; "+
			"shorten its allow, or keep more of the secrets in stackrun and fewer under secrets", b.release.File, profile.Name, maxPolicySize)
	}
	policy := b.addPolicy(scope, "Boundary", statements)
	// IAM refuses to delete a boundary that is in use, and what programs have deployed outlives stackrun.
	policy.ApplyRemovalPolicy(awscdk.RemovalPolicy_RETAIN_ON_UPDATE_OR_DELETE)
	suppress(policy, "IAM5", "A permissions boundary grants nothing. Its wildcards are the most that the profile's programs may grant to their own roles.")
	return *policy.ManagedPolicyArn(), nil
}

// roleVariables tell programs how to create roles, and the runner how to explain a denied call.
func (b *builder) roleVariables(profile config.Profile) []*awsecs.CfnTaskDefinition_KeyValuePairProperty {
	variables := []*awsecs.CfnTaskDefinition_KeyValuePairProperty{{Name: new(protocol.EnvAllow), Value: new("[" + strings.Join(profile.Allowed(), ", ") + "]")}}
	if boundary := b.boundaries[profile.Name]; boundary != "" {
		variables = append(variables,
			&awsecs.CfnTaskDefinition_KeyValuePairProperty{Name: new(protocol.EnvRolePath), Value: new(b.in.RolePath(profile.Name))},
			&awsecs.CfnTaskDefinition_KeyValuePairProperty{Name: new(protocol.EnvRoleBoundary), Value: &boundary})
	}
	return variables
}
