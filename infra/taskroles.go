package infra

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/constructs-go/constructs/v10"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

// IAM's limits on a role's managed policies.
const (
	maxPolicies   = 10
	maxPolicySize = 6144
)

// addGuard adds the policy that keeps every task role away from stackrun itself.
// Any process in a task has the task's role, and an apply role is often an
// administrator, so nothing short of an explicit deny would do.
func (b *builder) addGuard() awsiam.ManagedPolicy {
	name := b.in.Name
	ownSecrets := slices.DeleteFunc(slices.Sorted(maps.Keys(b.in.Secrets)), func(secret string) bool { return !b.in.OwnsSecret(secret) })
	parameters, managed := b.secretARNs(ownSecrets...)
	parameters = append(parameters, parameterARN(name+"/*"))
	var functions, definitions []string
	for _, function := range release.Functions {
		functions = append(functions, arn("lambda", "function:"+b.name(function)), arn("lambda", "function:"+b.name(function)+":*"))
	}
	for _, profile := range b.profiles() {
		definitions = append(definitions, b.taskDefinitionARN(profile))
	}
	statements := []statement{
		deny("dynamodb:*", *b.table.TableArn(), *b.table.TableArn()+"/*"),
		deny("s3:*", *b.artifacts.BucketArn(), *b.artifacts.BucketArn()+"/*"),
		deny("ssm:*", parameters...),
		// A recursive read is checked against the folder that it starts from alone.
		deny("ssm:GetParametersByPath", folders(parameters)...),
		deny("secretsmanager:*", managed...),
		deny("lambda:*", functions...),
		deny("lambda:*EventSourceMapping", "*").when("ArnLike", "lambda:FunctionArn", functions...),
		deny("ecs:*", append(definitions, *b.cluster.AttrArn(), b.tasksARN())...),
		deny("ecs:*", "*").when("ArnEquals", "ecs:cluster", *b.cluster.AttrArn()),
		deny("ecr:*", b.imageRepositoryARN()),
		deny("events:*", arn("events", "rule/"+b.name(ruleTick)), arn("events", "rule/"+b.name(ruleStopped))),
		// Or a task could announce runs that never were.
		deny("events:PutEvents", "*").when("ForAnyValue:StringEquals", "events:source", protocol.EventSource),
		deny("cloudformation:*", *awscdk.Aws_STACK_ID()),
		denyAllBut("iam:Get* iam:List*", append(b.existingRoles(), iamARN("role/"+name+"/*"), iamARN("policy/"+name+"/*"))...),
	}
	if b.in.State.Bucket == "" {
		statements = append(statements, denyAllBut("s3:Get* s3:List*", bucketARN(b.state.Bucket)))
	}
	// Old versions are what a damaged state is restored from.
	statements = append(statements, deny("s3:DeleteObjectVersion", b.stateARN("*")))
	return awsiam.NewManagedPolicy(b.Construct, new("Guard"), &awsiam.ManagedPolicyProps{Path: new("/" + name + "/"), Statements: build(statements...)})
}

// folders returns the ARNs of the folders above each parameter.
func folders(parameters []string) []string {
	var found []string
	for _, parameter := range parameters {
		prefix, name, _ := strings.Cut(parameter, ":parameter/")
		found = append(found, prefix+":parameter/")
		for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
			found = append(found, prefix+":parameter/"+dir, prefix+":parameter/"+dir+"/")
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func (b *builder) taskDefinitionARN(profile config.Profile) string {
	return arn("ecs", "task-definition/"+b.name(profile.Name)+":*")
}

func (b *builder) tasksARN() string { return arn("ecs", "task/"+b.in.Name+"/*") }

func (b *builder) existingRoles() []string {
	var roles []string
	for _, profile := range b.profiles() {
		roles = append(roles, profile.Task.Preview.ARN, profile.Task.Apply.ARN)
	}
	return slices.DeleteFunc(roles, func(role string) bool { return role == "" })
}

func (b *builder) addTaskRoles(scope constructs.Construct, profile config.Profile, guard awsiam.ManagedPolicy) (err error) {
	if b.PreviewRoles[profile.Name], err = b.addTaskRole(constructs.NewConstruct(scope, new("Preview")), profile, false, guard); err != nil {
		return err
	}
	b.ApplyRoles[profile.Name], err = b.addTaskRole(constructs.NewConstruct(scope, new("Apply")), profile, true, guard)
	return err
}

func (b *builder) addTaskRole(scope constructs.Construct, profile config.Profile, writes bool, guard awsiam.ManagedPolicy) (awsiam.IRole, error) {
	settings := profile.Task.Preview
	if writes {
		settings = profile.Task.Apply
	}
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
	guard.AttachToRole(role)

	policies := pack(append(b.stateStatements(profile, writes), b.assumeStatements(profile, writes)...))
	if 1+len(policies)+len(settings.Policies) > maxPolicies {
		return nil, fmt.Errorf("%s: a role of profile %s would need more than IAM's %d managed policies; "+
			"use fewer, broader patterns under stacks and read, or attach fewer policies", b.release.File, profile.Name, maxPolicies)
	}
	for i, statements := range policies {
		awsiam.NewManagedPolicy(scope, new(fmt.Sprint("State", i)), &awsiam.ManagedPolicyProps{
			Path: new("/" + b.in.Name + "/"), Statements: build(statements...), Roles: &[]awsiam.IRole{role},
		})
	}
	suppress(scope, "IAM4", "The operator chose these policies in the installation file: they are what the profile's stacks deploy with.")
	suppress(scope, "IAM5", "The wildcards stand for the profile's stacks, and for the lock and history files of each.")
	return role, nil
}

// pack divides statements among as few policies as will hold them. It counts a
// token as the text that stands for it, which is longer than its value.
func pack(statements []statement) [][]statement {
	var policies [][]statement
	size := maxPolicySize
	for _, s := range statements {
		length := 100 + 2*len(s.actions) + len(strings.Join(s.resources, `","`))
		size += length
		if size > maxPolicySize {
			policies = append(policies, nil)
			size = length
		}
		policies[len(policies)-1] = append(policies[len(policies)-1], s)
	}
	return policies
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
