package job

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

const (
	taskCaller = "arn:aws:sts::111111111111:assumed-role/stackrun-ProfiledefaultApplyRole-1A2B3C/0123456789abcdef0123456789abcdef"
	implicit   = " because no identity-based policy allows the action"
	explicit   = " with an explicit deny in an identity-based policy"
)

// refused words an error as the AWS provider passes it on from the Go SDK.
func refused(call, code, rest string) string {
	return "app: 1 error occurred:\n\t* creating it: operation error " + call + ", https response error StatusCode: 403, RequestID: a4f30910, api error " +
		code + ": User: " + taskCaller + " is not authorized to perform: " + rest + "\n"
}

func TestADeniedCallExplainsItself(t *testing.T) {
	apply := taskRole{profile: "dev", writes: true, onAWS: true, allow: []string{"s3", "lambda"}, path: "/stackrun-apps/dev/", boundary: "arn:aws:iam::111111111111:policy/stackrun/B"}
	preview, own := apply, taskRole{profile: "dev", writes: true, onAWS: true}
	preview.writes = false
	topic := refused("SNS: CreateTopic", "AuthorizationError", "SNS:CreateTopic on resource: arn:aws:sns:us-east-1:111111111111:orders"+implicit)
	vpc := refused("EC2: CreateVpc", "UnauthorizedOperation: You are not authorized to perform this operation", "ec2:CreateVpc on resource: arn:aws:ec2:us-east-1:111111111111:vpc/*"+implicit+". Encoded authorization failure message: QXdP")
	role := refused("IAM: CreateRole", "AccessDenied", "iam:CreateRole on resource: arn:aws:iam::111111111111:role/api-1a2b"+implicit)
	object := func(key, why string) string {
		return refused("S3: GetObject", "AccessDenied", `s3:GetObject on resource: "arn:aws:s3:::`+key+`"`+why)
	}
	denied := func(rest string) string { return refused("X: Y", "AccessDeniedException", rest) }
	for _, c := range []struct {
		role          taskRole
		message, want string
	}{
		{apply, topic, "AWS denied sns:CreateTopic to the apply role of profile dev. The operator can write `allow: [s3, lambda, sns]` in that profile"},
		{apply, topic + vpc + topic, "ec2:CreateVpc to the apply role of profile dev. The operator can write `allow: [s3, lambda, sns, vpc]`"},
		{apply, denied("sqs:createqueue on resource: arn:aws:sqs:us-east-1:111111111111:jobs" + implicit), "`allow: [s3, lambda, sqs]`"},
		{apply, denied("apigateway:POST on resource: arn:aws:apigateway:us-east-1::/restapis"), "`allow: [s3, lambda, apigateway]`"},
		{apply, denied("bedrock:CreateAgent" + implicit), "`allow: [s3, lambda, bedrock:CreateAgent]`"},
		{apply, role, "only roles and policies with the path /stackrun-apps/dev/, and each role needs the permissions boundary arn:aws:iam::111111111111:policy/stackrun/B"},
		{apply, denied("iam:CreatePolicy on resource: policy logging" + implicit), "Set `path` from the variable STACKRUN_ROLE_PATH"},
		{apply, denied("iam:CreateUser on resource: arn:aws:iam::111111111111:user/ci" + implicit), "`apply: {policies: [ARN]}` and `allow: [s3, lambda]`"},
		{apply, denied("sts:AssumeRole on resource: arn:aws:iam::222222222222:role/deploy"), "`awsProfiles: {NAME:"},
		{apply, denied("sts:AssumeRole on resource: arn:aws:iam::111111111111:role/cdk-hnb659fds-deploy-role-1" + explicit), "on purpose: stackrun's guard denies the CDK's roles"},
		{apply, denied("ecr:PutRegistryPolicy on resource: *" + explicit), "could open the runner's image"},
		{apply, denied("iam:DeleteRolePermissionsBoundary on resource: role api" + explicit), "a role without its boundary"},
		{apply, denied("dynamodb:GetItem on resource: arn:aws:dynamodb:us-east-1:111111111111:table/stackrun-records" + explicit), "away from stackrun's own resources"},
		{apply, denied("sqs:CreateQueue on resource: x with an explicit deny in a service control policy"), "your AWS organisation forbids it"},
		{apply, denied("sqs:CreateQueue on resource: x because no permissions boundary allows the sqs:CreateQueue action"), "boundary on that role forbids it"},
		{apply, object("state/.pulumi/stacks/base/prod.json", explicit), "add base/prod to `read`"},
		{apply, object("state/notes.txt", implicit), "but not on the state's bucket"},
		{own, denied("ecs:DeregisterTaskDefinition on resource: *" + explicit), "`allow: [ecs:DeregisterTaskDefinition]`"},
		{taskRole{profile: "prod", writes: true, onAWS: true, otherAccounts: true}, topic, "Choose one for the stack or its provider"},
		{preview, denied("bedrock:CreateAgent on resource: *"), "That role changes nothing"},
		{own, role, "once the operator names their services"},
		{preview, denied("ecs:DescribeClusters on resource: *" + implicit), "to the preview role of profile dev. The operator can write `allow: [s3, lambda, ecs]`"},
		{preview, object("site/index.html", implicit), "because pull requests run under it. The operator can write `preview: {allow: [s3:GetObject]}`"},
		{preview, denied("ssm:GetParameter on resource: arn:aws:ssm:us-east-1:111111111111:parameter/shop/key" + explicit), "`{secret: NAME}`"},
		{preview, "reading S3 Object (a): operation error S3: HeadObject, https response error StatusCode: 403, RequestID: BX26, HostID: nuce, api error Forbidden: Forbidden",
			"AWS denied s3:GetObject without saying to whom. Unless the program chose another, it had the preview role"},
		{apply, strings.Replace(topic, taskCaller, "arn:aws:sts::222222222222:assumed-role/shop/stackrun-r1", 1), "to arn:aws:sts::222222222222:assumed-role/shop/stackrun-r1. That is not a profile's role"},
		{taskRole{}, topic, "the installation file cannot allow the call"},
	} {
		assert.Contains(t, c.role.explainDenials(c.message), c.want, c.message)
	}
}

func TestAFailedRunKeepsItsExplanationAfterALongError(t *testing.T) {
	t.Setenv(protocol.EnvAllow, "[s3, bedrock:*]")
	job := protocol.Job{Operation: lifecycle.Up}
	job.Settings.Profile = "dev"
	failure := errors.New(strings.Repeat("noise\n", 1000) + refused("ECS: CreateCluster", "AccessDeniedException", "ecs:CreateCluster on resource: *"+implicit))
	message := explained(attempt.New(nil, job, "", nil), failure)
	require.LessOrEqual(t, len(message), 4000)
	require.True(t, strings.HasSuffix(message, "\nAWS denied ecs:CreateCluster to the apply role of profile dev. The operator can write "+
		"`allow: [s3, bedrock:*, ecs]` in that profile of the installation file, and deploy the installation again."), message)
}
