//go:build integration

package integration

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/standin"
)

// template is a synthesised template, with the values that CloudFormation would give it.
type template struct {
	t *testing.T
	// shell is where it was synthesised.
	shell     harness.Shell
	file      string
	resources object
	// urls holds the address of each function that has one, by its name.
	urls map[string]string
}

// synthShell returns a folder with an installation file. The binaries that it
// calls linux-arm64 are this machine's, so that they can run.
func synthShell(t *testing.T, installation string) harness.Shell {
	harness.Tool(t, "node")
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "installation.yaml"), []byte(installation), 0o600))
	for _, architecture := range []string{"arm64", "amd64"} {
		folder := filepath.Join(dir, "dist", "linux-"+architecture)
		require.NoError(t, os.MkdirAll(folder, 0o700))
		for _, name := range append([]string{"runner"}, release.Functions...) {
			require.NoError(t, os.Symlink(harness.Binary(name), filepath.Join(folder, name)))
		}
	}
	// jsii unpacks the CDK into the user's cache, once.
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	return harness.Shell{T: t, Dir: dir, Env: append(harness.Env(t.TempDir()),
		"JSII_RUNTIME_PACKAGE_CACHE_ROOT="+filepath.Join(cache, "aws", "jsii", "package-cache"), "JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION=1")}
}

func synth(t *testing.T, installation string, env ...string) *template {
	shell := synthShell(t, installation)
	shell.Env = append(shell.Env, env...)
	shell.Run(harness.Binary("app"))
	files, err := filepath.Glob(filepath.Join(shell.Dir, "cdk.out", "*.template.json"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	return &template{t, shell, files[0], at(harness.Decode[object](t, read(t, files[0])), "Resources").(object), map[string]string{}}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// ids returns the logical IDs of the resources of a type, such as "S3::Bucket".
func (tp *template) ids(kind string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(tp.resources)), func(id string) bool { return text(tp.resources, id, "Type") != "AWS::"+kind })
}

// props returns a resource's properties with their intrinsic functions worked out.
func (tp *template) props(id string) object {
	resolved, _ := tp.resolve(at(tp.resources, id, "Properties")).(object)
	return resolved
}

// all returns the properties of each resource of a type.
func (tp *template) all(kind string) []object {
	var all []object
	for _, id := range tp.ids(kind) {
		all = append(all, tp.props(id))
	}
	return all
}

func (tp *template) prop(id, name string) string {
	return text(tp.resolve(at(tp.resources, id, "Properties", name)))
}

func (tp *template) resolve(value any) any {
	switch v := value.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = tp.resolve(item)
		}
		return items
	case object:
		switch {
		case v["Ref"] != nil:
			return tp.attribute(text(v, "Ref"), "Ref")
		case v["Fn::GetAtt"] != nil:
			return tp.attribute(text(v, "Fn::GetAtt", 0), text(v, "Fn::GetAtt", 1))
		case v["Fn::Join"] != nil:
			var parts []string
			for _, part := range list(v, "Fn::Join", 1) {
				parts = append(parts, tp.resolve(part).(string))
			}
			return strings.Join(parts, text(v, "Fn::Join", 0))
		}
		members := object{}
		for key, member := range v {
			members[key] = tp.resolve(member)
		}
		return members
	}
	return value
}

func awsARN(service, resource string) string {
	return fmt.Sprintf("arn:aws:%s:%s:%s:%s", service, standin.Region, standin.Account, resource)
}

func (tp *template) attribute(id, name string) string {
	if value, ok := map[string]string{
		"AWS::AccountId": standin.Account, "AWS::Region": standin.Region, "AWS::Partition": "aws", "AWS::URLSuffix": "amazonaws.com",
		"AWS::StackId": awsARN("cloudformation", "stack/stackrun/1"),
	}[id]; ok {
		return value
	}
	switch kind := strings.TrimPrefix(text(tp.resources, id, "Type"), "AWS::"); kind + " " + name {
	case "DynamoDB::Table Ref":
		return tp.prop(id, "TableName")
	case "DynamoDB::Table Arn":
		return awsARN("dynamodb", "table/"+tp.prop(id, "TableName"))
	case "DynamoDB::Table StreamArn":
		return tp.attribute(id, "Arn") + "/stream/2026-01-01T00:00:00.000"
	case "S3::Bucket Ref":
		return tp.prop(id, "BucketName")
	case "S3::Bucket Arn":
		return "arn:aws:s3:::" + tp.prop(id, "BucketName")
	case "ECS::Cluster Ref":
		return tp.prop(id, "ClusterName")
	case "ECS::Cluster Arn":
		return awsARN("ecs", "cluster/"+tp.prop(id, "ClusterName"))
	case "ECS::TaskDefinition Ref":
		return awsARN("ecs", "task-definition/"+tp.prop(id, "Family")+":1")
	case "IAM::Role Ref":
		return id
	case "IAM::Role Arn":
		return "arn:aws:iam::" + standin.Account + ":role" + tp.prop(id, "Path") + id
	case "IAM::ManagedPolicy Ref":
		return "arn:aws:iam::" + standin.Account + ":policy" + tp.prop(id, "Path") + id
	case "Lambda::Function Ref":
		return tp.prop(id, "FunctionName")
	case "Lambda::Function Arn":
		return awsARN("lambda", "function:"+tp.prop(id, "FunctionName"))
	case "Lambda::Url FunctionUrl":
		target := tp.prop(id, "TargetFunctionArn")
		return tp.urls[target[strings.LastIndex(target, "-")+1:]] + "/"
	case "Logs::LogGroup Ref":
		return tp.prop(id, "LogGroupName")
	case "Logs::LogGroup Arn":
		return awsARN("logs", "log-group:"+tp.prop(id, "LogGroupName")+":*")
	case "CloudWatch::Alarm Arn":
		return awsARN("cloudwatch", "alarm:"+id)
	case "SQS::Queue Arn":
		return awsARN("sqs", id)
	case "SQS::Queue QueueName":
		return id
	case "SNS::Topic Ref":
		return awsARN("sns", id)
	case "EC2::Subnet Ref":
		return fmt.Sprintf("subnet-%.4x", sha256.Sum256([]byte(id)))
	case "EC2::SecurityGroup GroupId":
		return fmt.Sprintf("sg-%.4x", sha256.Sum256([]byte(id)))
	case "ApiGatewayV2::Api Ref":
		return strings.ToLower(id)
	case "ApiGatewayV2::Api ApiEndpoint":
		return "https://" + strings.ToLower(id) + ".execute-api.us-east-1.amazonaws.com"
	case "EC2::VPC Ref":
		return "vpc-00000001"
	default:
		tp.t.Errorf("the tests do not know %s of a %s", name, kind)
		return ""
	}
}

// function returns the logical ID of one of the five.
func (tp *template) function(name string) string {
	ids := tp.ids("Lambda::Function")
	return ids[slices.IndexFunc(ids, func(id string) bool { return strings.HasSuffix(tp.prop(id, "FunctionName"), "-"+name) })]
}

// parameter returns the JSON in a parameter.
func (tp *template) parameter(suffix string) object {
	for _, parameter := range tp.all("SSM::Parameter") {
		if strings.HasSuffix(text(parameter, "Name"), suffix) {
			return harness.Decode[object](tp.t, text(parameter, "Value"))
		}
	}
	require.FailNow(tp.t, "no parameter ends in "+suffix)
	return nil
}

// convert moves JSON into one of the SDK's types, whose fields CloudFormation mostly shares.
func convert[T any](t *testing.T, value any) *T {
	encoded, err := json.Marshal(value)
	require.NoError(t, err)
	return new(harness.Decode[T](t, string(encoded)))
}
