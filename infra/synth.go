package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/stackrun/stackrun/infra/release"
)

// Synth is the CDK app: it writes one stack, named as the installation is, into a folder.
// It needs Node, but neither the CDK's CLI nor an AWS account.
func Synth(r *release.Release, dir string) error {
	defer jsii.Close()
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir: &dir,
		// The CDK CLI would set these, and SAM finds a function's code through them.
		Context: &map[string]any{"aws:cdk:enable-asset-metadata": true, "aws:cdk:enable-path-metadata": true},
	})
	tags := map[string]*string{}
	for key, value := range r.Installation.Hosting.Tags {
		tags[key] = &value
	}
	stack := awscdk.NewStack(app, &r.Installation.Name, &awscdk.StackProps{
		Description: new(release.Description), Tags: &tags,
		// This needs no CDKToolkit, which may be another team's, and whose roles can do anything.
		Synthesizer: awscdk.NewCliCredentialsStackSynthesizer(&awscdk.CliCredentialsStackSynthesizerProps{
			FileAssetsBucketName: new(r.AssetsBucket("${AWS::AccountId}", "${AWS::Region}")),
		}),
	})
	installation, err := New(stack, "Stackrun", r)
	if err != nil {
		return err
	}
	for name, value := range map[string]*string{
		"Url": installation.URL, "WebhookUrl": installation.WebhookURL, "AlarmTopic": installation.Alarms.TopicArn(), "DomainTarget": installation.DomainTarget,
		"ApiRole": installation.APIRole,
	} {
		if value != nil {
			awscdk.NewCfnOutput(stack, &name, &awscdk.CfnOutputProps{Value: value})
		}
	}
	// W3005 is about the redundant DependsOn that the CDK gives every function.
	stack.AddMetadata(new("cfn-lint"), map[string]map[string][]string{"config": {"ignore_checks": {"W3005"}}})
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	app.Synth(nil)
	return nil
}
