// Package infra is stackrun's AWS infrastructure as a CDK construct. All of it
// follows from the installation file. [Synth] is the CDK app around it.
//
// It owns every AWS resource and IAM grant of an installation. It only writes a template
// and calls no AWS API, and nothing under internal imports it.
package infra

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsdynamodb"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsecs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsiam"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslogs"
	"github.com/aws/aws-cdk-go/awscdk/v2/awss3"
	"github.com/aws/aws-cdk-go/awscdk/v2/awssns"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsssm"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Stackrun is an installation.
type Stackrun struct {
	constructs.Construct
	// URL is the address of the dashboard and the API, and WebhookURL the webhook function's.
	URL, WebhookURL *string
	// DomainTarget is what the domain's DNS record has to point to. It is nil without a domain.
	DomainTarget *string
	// APIRole is the ARN that the trail roles of other accounts have to trust.
	APIRole *string
	// Alarms is the topic that every alarm notifies.
	Alarms awssns.ITopic
	// PreviewRoles and ApplyRoles are the task roles by profile, for further grants.
	PreviewRoles, ApplyRoles map[string]awsiam.IRole
}

// builder holds the parts of an installation while it is being put together.
type builder struct {
	*Stackrun
	release *release.Release
	in      *config.Installation

	table     awsdynamodb.Table
	state     config.State
	artifacts awss3.Bucket
	logs      awslogs.LogGroup
	cluster   awsecs.CfnCluster
	// boundaries holds, by profile, the ARN of the permissions boundary of its programs' roles.
	boundaries map[string]string
	vpc        awsec2.Vpc
	egress     awsec2.SecurityGroup
	execution  awsiam.Role
	// companyBoundary is nil unless the installation file names a permissions boundary.
	companyBoundary awsiam.IManagedPolicy
	// gateways holds the HTTP API of each function that has one.
	gateways map[string]awsapigatewayv2.CfnApi
}

// New adds an installation to a stack. Its runner images have to be in ECR before
// it is deployed; [release.Release.Push] puts them there.
func New(scope constructs.Construct, id string, r *release.Release) (*Stackrun, error) {
	b := &builder{release: r, in: r.Installation, Stackrun: &Stackrun{
		Construct:    constructs.NewConstruct(scope, &id),
		PreviewRoles: map[string]awsiam.IRole{}, ApplyRoles: map[string]awsiam.IRole{},
	}}
	for key, value := range b.in.Hosting.Tags {
		awscdk.Tags_Of(b.Construct).Add(&key, &value, nil)
	}
	if boundary := b.in.Hosting.BoundaryARN(*awscdk.Aws_PARTITION(), account()); boundary != "" {
		b.companyBoundary = awsiam.ManagedPolicy_FromManagedPolicyArn(b.Construct, new("CompanyBoundary"), &boundary)
	}
	b.addStorage()
	b.addGateways()
	if err := b.addTasks(); err != nil {
		return nil, err
	}
	functions, err := b.addFunctions()
	if err != nil {
		return nil, err
	}
	watched := b.addAlarms(functions, b.addTriggers(functions))
	if b.in.CloudWatch.Dashboard {
		b.addDashboard(functions, watched)
	}
	addParameter(b.Construct, "Deployment", config.DeploymentParameter(b.in.Name), protocol.Deployment{
		URL: *b.URL, WebhookURL: *b.WebhookURL, Table: b.name("records"), StateBucket: b.state.Bucket, StateRegion: b.state.Region,
	})
	return b.Stackrun, nil
}

// name returns the fixed name of one of the installation's resources. Fixed names
// let the task roles be denied what in turn has to know those roles.
func (b *builder) name(part string) string { return b.in.Name + "-" + part }

func (b *builder) profiles() []config.Profile {
	var profiles []config.Profile
	for _, name := range slices.Sorted(maps.Keys(b.in.Profiles)) {
		profiles = append(profiles, b.in.Profiles[name])
	}
	return profiles
}

func account() string { return *awscdk.Aws_ACCOUNT_ID() }
func region() string  { return *awscdk.Aws_REGION() }

// arn returns the ARN of a resource in the stack's own account and region.
func arn(service, resource string) string {
	return fmt.Sprintf("arn:%s:%s:%s:%s:%s", *awscdk.Aws_PARTITION(), service, region(), account(), resource)
}

func iamARN(resource string) string {
	return fmt.Sprintf("arn:%s:iam::%s:%s", *awscdk.Aws_PARTITION(), account(), resource)
}

func bucketARN(bucket string) string {
	return fmt.Sprintf("arn:%s:s3:::%s", *awscdk.Aws_PARTITION(), bucket)
}

func addParameter[T any](scope constructs.Construct, id, name string, value T) {
	encoded, _ := json.Marshal(value)
	awsssm.NewStringParameter(scope, &id, &awsssm.StringParameterProps{ParameterName: &name, StringValue: new(string(encoded))})
}

// suppress tells cdk-nag why one of its rules does not apply to a construct.
func suppress(construct constructs.IConstruct, rule, reason string) {
	cdknag.NagSuppressions_AddResourceSuppressions(construct,
		&[]*cdknag.NagPackSuppression{{Id: jsii.String("AwsSolutions-" + rule), Reason: &reason}}, new(true))
}
