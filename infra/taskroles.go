package infra

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/stackrun/stackrun/internal/config"
)

// addGuard adds the policies that all task roles share.
func (b *builder) addGuard() ([]awsiam.ManagedPolicy, error) {
	if err := b.checkProfilesFit(); err != nil {
		return nil, err
	}
	for _, warning := range b.in.RoleWarnings(b.release.File) {
		awscdk.Annotations_Of(b.Construct).AddWarning(new(warning.Error()))
	}
	b.boundaries = map[string]string{}
	var policies []awsiam.ManagedPolicy
	for i, statements := range pack(append(b.guard(), b.guardTasks()...)) {
		id := "Guard"
		if i > 0 {
			id += fmt.Sprint(i)
		}
		policies = append(policies, b.addPolicy(b.Construct, id, statements))
	}
	return policies, nil
}

// addPolicy adds a policy under the installation's own path, which no task role may touch.
func (b *builder) addPolicy(scope constructs.Construct, id string, statements []statement) awsiam.ManagedPolicy {
	return awsiam.NewManagedPolicy(scope, &id, &awsiam.ManagedPolicyProps{Path: new("/" + b.in.Name + "/"), Statements: build(statements...)})
}

func (b *builder) addTaskRoles(scope constructs.Construct, profile config.Profile, guard []awsiam.ManagedPolicy) error {
	boundary, err := b.addBoundary(scope, profile)
	if err != nil {
		return err
	}
	b.boundaries[profile.Name] = boundary
	b.PreviewRoles[profile.Name], err = b.addTaskRole(constructs.NewConstruct(scope, new("Preview")), profile, profile.Task.Preview, guard, b.previewStatements(profile))
	if err != nil {
		return err
	}
	b.ApplyRoles[profile.Name], err = b.addTaskRole(constructs.NewConstruct(scope, new("Apply")), profile, profile.Task.Apply, guard, b.applyStatements(profile, boundary))
	return err
}

func (b *builder) addTaskRole(scope constructs.Construct, profile config.Profile, settings config.Role, guard []awsiam.ManagedPolicy, own []statement) (awsiam.IRole, error) {
	var role awsiam.IRole
	if settings.ARN != "" {
		role = awsiam.Role_FromRoleArn(scope, new("Role"), &settings.ARN, nil)
	} else {
		role = b.addRole(scope, "Role", taskPrincipal())
	}
	for i, policy := range settings.Policies {
		if strings.HasPrefix(policy, "arn:") {
			role.AddManagedPolicy(awsiam.ManagedPolicy_FromManagedPolicyArn(scope, new(fmt.Sprint("Attached", i)), &policy))
		} else {
			role.AddManagedPolicy(awsiam.ManagedPolicy_FromAwsManagedPolicyName(&policy))
		}
	}
	for _, policy := range guard {
		policy.AttachToRole(role)
	}

	policies := pack(own)
	if len(guard)+len(policies)+len(settings.Policies) > maxPolicies {
		return nil, fmt.Errorf("%s: a role of profile %s would need more than IAM's %d managed policies; "+
			"use fewer, broader patterns under stacks and read, or attach fewer policies", b.release.File, profile.Name, maxPolicies)
	}
	for i, statements := range policies {
		if policySize(statements) > maxPolicySize {
			return nil, fmt.Errorf("%s: the actions of profile %s do not fit in IAM's %d characters for a policy; "+
				"use fewer, broader ones under allow", b.release.File, profile.Name, maxPolicySize)
		}
		b.addPolicy(scope, fmt.Sprint("State", i), statements).AttachToRole(role)
	}
	suppress(scope, "IAM4", "The operator chose these policies in the installation file: they are what the profile's stacks deploy with.")
	suppress(scope, "IAM5", "The wildcards stand for the profile's stacks with their lock and history files, "+
		"and for the services that the profile allows, whose resources are named by its programs.")
	return role, nil
}

func (b *builder) previewStatements(profile config.Profile) []statement {
	return slices.Concat(b.stateStatements(profile, false), b.assumeStatements(profile, false), b.readStatements(profile),
		// The API hands over those that a preview may have.
		b.hideSecrets("ssm:GetParameter*", "secretsmanager:GetSecretValue", func(string) bool { return true }), []statement{keepDefinitions()})
}

func (b *builder) applyStatements(profile config.Profile, boundary string) []statement {
	statements := slices.Concat(b.stateStatements(profile, true), b.assumeStatements(profile, true), b.writeStatements(profile, boundary))
	if !config.Granted(profile.Allowed()).Gives(deregister, true) {
		statements = append(statements, keepDefinitions())
	}
	return statements
}

func (b *builder) stateARN(key string) string {
	return bucketARN(b.state.Bucket) + "/" + path.Join(b.state.Prefix, ".pulumi", key)
}

// stackARNs returns the objects that Pulumi keeps for the stacks of a pattern.
func (b *builder) stackARNs(pattern string) []string {
	locks := "locks/organization/"
	if b.in.State.Flat {
		pattern, locks = path.Base(pattern), "locks/"
	}
	return []string{
		b.stateARN("stacks/" + pattern + ".json*"), b.stateARN("stacks/" + pattern + ".pulumi-tags"),
		b.stateARN("history/" + pattern + "/*"), b.stateARN("backups/" + pattern + "/*"), b.stateARN(locks + pattern + "/*"),
	}
}

const readObjects = "s3:GetObject s3:GetObjectVersion"

// stateStatements give a role its own stacks and deny it the other profiles'.
func (b *builder) stateStatements(profile config.Profile, writes bool) []statement {
	// Without ListBucket on the whole bucket, a missing key is a 403 rather than a 404.
	statements := []statement{allow("s3:ListBucket", bucketARN(b.state.Bucket))}
	own, key := readObjects, "kms:Decrypt"
	if writes {
		own += " s3:PutObject s3:DeleteObject s3:AbortMultipartUpload"
		key += " kms:Encrypt kms:GenerateDataKey"
		statements = append(statements, allow("s3:GetObject s3:PutObject", b.stateARN("meta.yaml")))
	} else {
		statements = append(statements, allow("s3:GetObject", b.stateARN("meta.yaml")), denyAllBut("s3:Get*", b.stateARN("*")))
	}
	if b.state.KMSKey != "" {
		statements = append(statements, allow(key, b.state.KMSKey))
	}
	for _, pattern := range profile.Stacks {
		statements = append(statements, allow(own, b.stackARNs(pattern)...))
	}
	for _, pattern := range profile.Read {
		statements = append(statements, allow(readObjects, b.stackARNs(pattern)...))
	}
	for _, other := range b.profiles() {
		for _, pattern := range other.Stacks {
			switch {
			case other.Name == profile.Name:
			case slices.ContainsFunc(profile.Read, func(read string) bool { return config.Overlap(read, pattern) }):
				statements = append(statements, denyAllBut("s3:Get*", b.stackARNs(pattern)...))
			default:
				statements = append(statements, deny("s3:*", b.stackARNs(pattern)...))
			}
		}
	}
	return statements
}

// assumeStatements let a role assume its side of its profile's AWS profiles, and
// none of the other roles that the installation names.
func (b *builder) assumeStatements(profile config.Profile, writes bool) []statement {
	var own, others []string
	for _, p := range profile.Task.AWSProfiles {
		own = append(own, p.Role(writes))
	}
	for _, other := range b.profiles() {
		for _, p := range other.Task.AWSProfiles {
			others = append(others, p.Preview, p.Apply)
		}
	}
	others = slices.DeleteFunc(others, func(role string) bool { return slices.Contains(own, role) })
	return []statement{
		allow("sts:AssumeRole", slices.Compact(slices.Sorted(slices.Values(own)))...),
		deny("sts:AssumeRole", slices.Compact(slices.Sorted(slices.Values(others)))...),
	}
}
