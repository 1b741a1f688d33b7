//go:build integration

package integration

import (
	"maps"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/test/harness"
)

// lasting lists the kinds of resource that hold data, give an address, or are in use by running
// tasks. With each go the properties that may differ, all of which CloudFormation changes in place.
var lasting = map[string]string{
	"DynamoDB::Table": "", "S3::Bucket": "LifecycleConfiguration", "KMS::Key": "", "Logs::LogGroup": "", "SNS::Topic": "", "SSM::Parameter": "Value",
	"Lambda::Url": "", "Lambda::Function": "Code Environment MemorySize Timeout VpcConfig",
	"IAM::Role": "ManagedPolicyArns PermissionsBoundary", "ECS::Cluster": "",
	"EC2::VPC": "", "EC2::Subnet": "", "EC2::SecurityGroup": "", "EC2::InternetGateway": "", "EC2::VPCGatewayAttachment": "",
	"EC2::RouteTable": "", "EC2::Route": "", "EC2::SubnetRouteTableAssociation": "",
}

// requireNothingReplaced compares a template with the one that the first release made of its example.
func (tp *template) requireNothingReplaced() {
	t := tp.t
	released := at(harness.Decode[object](t, read(t, "testdata", "format-1", "stackrun.template.json")), "Resources").(object)
	compared := map[string]int{}
	for id, before := range released {
		kind := strings.TrimPrefix(text(before, "Type"), "AWS::")
		changeable, lasts := lasting[kind]
		if !lasts {
			continue
		}
		compared[kind]++
		after := tp.resources[id]
		require.NotNil(t, after, "an upgrade would delete %s", id)
		for _, attribute := range []string{"Type", "DeletionPolicy", "UpdateReplacePolicy"} {
			require.Equal(t, at(before, attribute), at(after, attribute), id)
		}
		fixed := func(resource any) object {
			properties, kept := at(resource, "Properties"), object{}
			if properties != nil {
				maps.Copy(kept, properties.(object))
			}
			for _, name := range append(strings.Fields(changeable), "Tags") {
				delete(kept, name)
			}
			return kept
		}
		require.Equal(t, fixed(before), fixed(after), "an upgrade might replace %s", id)
	}
	require.Subset(t, compared, map[string]int{"DynamoDB::Table": 1, "S3::Bucket": 2, "Lambda::Url": 2, "EC2::Subnet": 2})
}

// variable returns one of a function's variables as the template has it.
func (tp *template) variable(function, name string) any {
	return at(tp.resources, tp.function(function), "Properties", "Environment", "Variables", name)
}

// gateway returns the logical ID of the HTTP API that may, and does, call a function.
func (tp *template) gateway(function string) string {
	target := object{"Fn::GetAtt": []any{tp.function(function), "Arn"}}
	for _, id := range tp.ids("ApiGatewayV2::Api") {
		if tp.prop(id, "Name") != "stackrun-"+function {
			continue
		}
		require.Equal(tp.t, target, at(tp.resources, id, "Properties", "Target"))
		for _, permission := range tp.ids("Lambda::Permission") {
			if tp.prop(permission, "Principal") == "apigateway.amazonaws.com" && tp.prop(permission, "FunctionName") == text(tp.resolve(target)) {
				require.Contains(tp.t, list(tp.resources, permission, "Properties", "SourceArn", "Fn::Join", 1), object{"Ref": id})
				return id
			}
		}
	}
	require.FailNow(tp.t, "no HTTP API may call "+function)
	return ""
}

func TestTheFirstReleaseUpgradesIntoACompanysAccount(t *testing.T) {
	const certificate = "arn:aws:acm:us-east-1:123456789012:certificate/1a2b3c4d-1a2b-1a2b-1a2b-1a2b3c4d5e6f"
	tp := synth(t, read(t, "testdata", "format-1", "installation.yaml")+`
tags: {cost-centre: "0042"}
permissionsBoundary: company/boundary
functions: {subnets: [subnet-0123abcd, subnet-4567abcd], securityGroups: [sg-0123abcd]}
domain: {name: stackrun.example.com, certificate: "`+certificate+`"}
`)
	tp.requireClean()
	tp.requireNothingReplaced()

	for _, kind := range strings.Fields(`CloudWatch::Alarm DynamoDB::Table EC2::SecurityGroup EC2::Subnet EC2::VPC ECS::Cluster ECS::TaskDefinition
		Events::Rule IAM::Role Lambda::Function Logs::LogGroup S3::Bucket SNS::Topic SQS::Queue`) {
		require.NotEmpty(t, tp.ids(kind))
		for _, id := range tp.ids(kind) {
			require.Contains(t, list(tp.resources, id, "Properties", "Tags"), object{"Key": "cost-centre", "Value": "0042"}, id)
		}
	}
	require.Equal(t, object{"cost-centre": "0042"},
		at(harness.Decode[object](t, read(t, tp.shell.Dir, "cdk.out", "manifest.json")), "artifacts", "stackrun", "properties", "tags"))
	for _, id := range tp.ids("IAM::Role") {
		require.Equal(t, "arn:aws:iam::123456789012:policy/company/boundary", tp.prop(id, "PermissionsBoundary"), id)
	}

	var byLambda, byCode []request
	for _, function := range tp.all("Lambda::Function") {
		require.Equal(t, object{"SubnetIds": []any{"subnet-0123abcd", "subnet-4567abcd"}, "SecurityGroupIds": []any{"sg-0123abcd"}}, function["VpcConfig"])
		role, networkInterface := text(function, "Role"), awsARN("ec2", "network-interface/eni-1")
		byLambda = append(byLambda, request{role, "ec2:DeleteNetworkInterface", networkInterface, nil})
		byCode = append(byCode, request{role, "ec2:DeleteNetworkInterface", networkInterface,
			object{"lambda:SourceFunctionArn": awsARN("lambda", "function:"+text(function, "FunctionName"))}})
	}
	tp.requireDecision(allowed, false, byLambda...)
	tp.requireDecision(denied, false, byCode...)

	mapping := at(tp.resources, tp.ids("ApiGatewayV2::ApiMapping")[0], "Properties")
	require.Equal(t, object{"Ref": tp.gateway("api")}, at(mapping, "ApiId"))
	domain := tp.props(text(mapping, "DomainName", "Ref"))
	require.Equal(t, "stackrun.example.com "+certificate, text(domain, "DomainName")+" "+text(domain, "DomainNameConfigurations", 0, "CertificateArn"))
	apply, domains := text(tp.parameter("/profiles/default"), "applyRole"), "arn:aws:apigateway:us-east-1::/domainnames/"
	tp.requireDecision(denied, true, request{apply, "apigateway:DELETE", domains + "stackrun.example.com", nil})
	tp.requireDecision(allowed, true, request{apply, "apigateway:DELETE", domains + "shop.example.com", nil})
	tp.urls["api"], tp.urls["webhook"] = "https://generated-api", "https://generated-webhook"
	require.Subset(t, tp.parameter("/deployment"), object{"url": "https://stackrun.example.com/", "webhookUrl": "https://generated-webhook/"})
	require.Equal(t, "https://generated-api/", tp.resolve(tp.variable("dispatch", "STACKRUN_URL")), "a runner needs no DNS record of ours")
}
