package config

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func withProfile(keys string) (*Installation, error) {
	return ParseInstallation("f", []byte("profiles:\n  a: {"+keys+"}"))
}

func TestOnlyAProfileThatNamesNoRightsGetsTheDefault(t *testing.T) {
	const role = `"arn:aws:iam::111111111111:role/a"`
	for keys, want := range map[string][]string{
		"":                                 DefaultAllow,
		"preview: {allow: [s3:GetObject]}": DefaultAllow,
		"allow: [S3, 'bedrock:*']":         {"s3", "bedrock:*"},
		"allow: [ecs], apply: {policies: [Mine]}": {"ecs"},
		"allow: []":                                                      {},
		"apply: {policies: [PowerUserAccess]}":                           nil,
		"apply: {policies: []}":                                          nil,
		"preview: {role: " + role + "}":                                  nil,
		"reviews: true, stacks: ['*/*-pr-*']":                            nil,
		"awsProfiles: {b: {preview: " + role + ", apply: " + role + "}}": nil,
	} {
		in, err := withProfile(keys)
		require.NoError(t, err, keys)
		assert.Equal(t, want, in.Profiles["a"].Allowed(), keys)
	}
}

func TestAllowRefusesWhatDefeatsTheGuard(t *testing.T) {
	for keys, want := range map[string]string{
		"allow: [lamda]":                     `unknown service "lamda"; write an IAM action such as "bedrock:*", or one of acm,`,
		"allow: ['*']":                       "is not an IAM action of one service",
		"allow: ['i*:*']":                    "is not an IAM action of one service",
		"allow: [iam]":                       "programs can already create roles",
		"allow: [IAM:CreateRole]":            "would get around stackrun's guard",
		"allow: [sts:AssumeRole]":            "under awsProfiles",
		"allow: [cloudformation]":            "deploys as an administrator",
		"allow: ['sso:*']":                   "make someone an administrator",
		"preview: {allow: ['s3:*']}":         "would let pull requests change things",
		"preview: {allow: [s3]}":             "is not an IAM action",
		"preview: {allow: [sts:AssumeRole]}": "would get around stackrun's guard",
	} {
		_, err := withProfile(keys)
		assert.ErrorContains(t, err, want, keys)
	}
}

func TestRiskyPoliciesAreExplained(t *testing.T) {
	for keys, want := range map[string]string{
		"apply: {policies: [AdministratorAccess]}":                                 "take over the account",
		"apply: {policies: ['arn:aws:iam::aws:policy/PowerUserAccess']}":           "can get around stackrun's guard",
		"preview: {policies: [ReadOnlyAccess]}":                                    "a pull request previewed under profile a can read the account's data",
		"preview: {policies: [AmazonS3FullAccess]}":                                "can change resources",
		"apply: {policies: [AmazonS3FullAccess, ReadOnlyAccess]}":                  "",
		"preview: {policies: [job-function/ViewOnlyAccess]}":                       "",
		"preview: {policies: ['arn:aws:iam::111111111111:policy/ReadOnlyAccess']}": "",
	} {
		in, err := withProfile(keys)
		require.NoError(t, err, keys)
		if warnings := in.RoleWarnings("f"); want == "" {
			assert.Empty(t, warnings, keys)
		} else {
			assert.ErrorContains(t, Problems(warnings), want, keys)
			assert.ErrorContains(t, Problems(warnings), "f:2: with ", keys)
		}
	}
}

// Each row has what a refresh reads, then what a deploy changes, and last what neither a preview
// may read nor, where it has a minus, a deploy may do.
func TestEachServiceManagesItsResourcesAndShowsNoData(t *testing.T) {
	rows := map[string][3]string{
		"acm":            {"acm:DescribeCertificate acm:ListTagsForCertificate", "acm:RequestCertificate acm:DeleteCertificate", "acm:ExportCertificate"},
		"apigateway":     {"apigateway:GET", "apigateway:POST apigateway:PATCH apigateway:DELETE", "execute-api:Invoke"},
		"cloudcontrol":   {"cloudformation:GetResource", "cloudformation:CreateResource", "-cloudformation:UpdateStack"},
		"cloudfront":     {"cloudfront:GetDistribution cloudfront:ListTagsForResource", "cloudfront:CreateDistribution", "cloudfront-keyvaluestore:GetKey"},
		"cloudwatch":     {"cloudwatch:DescribeAlarms", "cloudwatch:PutMetricAlarm cloudwatch:DeleteAlarms", "cloudwatch:GetMetricData"},
		"dynamodb":       {"dynamodb:DescribeTable dynamodb:DescribeTimeToLive dynamodb:ListTagsOfResource", "dynamodb:CreateTable", "dynamodb:GetItem dynamodb:Scan dynamodb:GetRecords"},
		"ec2":            {"ec2:DescribeInstances ec2:DescribeInstanceAttribute ec2:DescribeVolumes", "ec2:RunInstances", "ec2:GetConsoleOutput ec2:DescribeVpnConnections -ssm:SendCommand"},
		"ecr":            {"ecr:DescribeRepositories ecr:GetLifecyclePolicy", "ecr:CreateRepository ecr:PutImage", "ecr:BatchGetImage ecr:GetDownloadUrlForLayer"},
		"ecs":            {"ecs:DescribeServices ecs:DescribeTaskDefinition", "ecs:CreateService ecs:DeregisterTaskDefinition", "ecs:ExecuteCommand"},
		"elb":            {"elasticloadbalancing:DescribeListeners ec2:DescribeNetworkInterfaces", "elasticloadbalancing:CreateLoadBalancer", "-ec2:CreateVpc"},
		"eventbridge":    {"events:DescribeRule events:ListTargetsByRule scheduler:GetSchedule", "events:PutRule scheduler:CreateSchedule", "events:RetrieveConnectionCredentials"},
		"kms":            {"kms:DescribeKey kms:GetKeyPolicy kms:ListResourceTags", "kms:CreateKey kms:ScheduleKeyDeletion", "kms:Decrypt"},
		"lambda":         {"lambda:GetFunction lambda:GetPolicy", "lambda:AddPermission", "lambda:InvokeFunction lambda:GetDurableExecution"},
		"logs":           {"logs:DescribeLogGroups logs:ListTagsForResource", "logs:PutRetentionPolicy", "logs:GetLogEvents logs:FilterLogEvents logs:StartQuery"},
		"rds":            {"rds:DescribeDBInstances", "rds:CreateDBInstance", "rds:DownloadDBLogFilePortion rds-data:ExecuteStatement"},
		"route53":        {"route53:GetHostedZone route53:ListResourceRecordSets", "route53:ChangeResourceRecordSets", "-route53domains:TransferDomain"},
		"s3":             {"s3:GetBucketPublicAccessBlock", "s3:PutBucketPolicy s3:PutObject", "s3:GetObject s3:GetObjectVersion"},
		"secretsmanager": {"secretsmanager:DescribeSecret", "secretsmanager:CreateSecret", "secretsmanager:GetSecretValue secretsmanager:BatchGetSecretValue"},
		"sns":            {"sns:GetTopicAttributes sns:GetSubscriptionAttributes", "sns:CreateTopic sns:Subscribe", "sns:ListEndpointsByPlatformApplication"},
		"sqs":            {"sqs:GetQueueAttributes sqs:ListQueueTags", "sqs:CreateQueue", "sqs:ReceiveMessage"},
		"ssm":            {"ssm:DescribeParameters", "ssm:PutParameter ssm:GetParameter", "ssm:GetParameterHistory -ssm:SendCommand"},
		"stepfunctions":  {"states:DescribeStateMachine states:ValidateStateMachineDefinition", "states:CreateStateMachine", "states:DescribeExecution"},
		"vpc": {
			"ec2:DescribeVpcAttribute ec2:DescribeNatGateways ec2:DescribeAddressesAttribute ec2:DescribeRouteTables ec2:DescribeSecurityGroupRules",
			"ec2:CreateVpc ec2:ModifyVpcAttribute ec2:AttachInternetGateway ec2:AllocateAddress ec2:CreateRoute ec2:AssociateRouteTable ec2:AuthorizeSecurityGroupIngress",
			"-ec2:RunInstances -ec2:ModifyInstanceAttribute -ec2:DescribeVpnConnections",
		},
	}
	require.Len(t, rows, len(AWSServices))
	for word, row := range rows {
		granted := Granted([]string{word})
		for action := range strings.FieldsSeq(row[0]) {
			assert.True(t, granted.Gives(action, false), action)
		}
		for action := range strings.FieldsSeq(row[1]) {
			assert.True(t, granted.Gives(action, true) && !granted.Gives(action, false), action)
			assert.Equal(t, word, ServiceFor(action, true), action)
		}
		for action := range strings.FieldsSeq(row[2]) {
			action, never := strings.CutPrefix(action, "-")
			assert.False(t, granted.Gives(action, never), action)
		}
	}
}
