// Command app is the CDK app: one stack, named as the installation is. It needs
// Node, but neither the CDK CLI nor an AWS account, to write cdk.out.
package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/jsii-runtime-go"
	"github.com/cdklabs/cdk-nag-go/cdknag/v2"

	"github.com/stackrun/stackrun/infra"
	"github.com/stackrun/stackrun/infra/release"
)

func main() {
	if err := synth(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
}

func synth() error {
	r, err := release.FromEnv()
	if err != nil {
		return err
	}
	defer jsii.Close()
	app := awscdk.NewApp(&awscdk.AppProps{
		Outdir: new(cmp.Or(os.Getenv("CDK_OUTDIR"), "cdk.out")),
		// The CDK CLI would set these, and SAM finds a function's code through them.
		Context: &map[string]any{"aws:cdk:enable-asset-metadata": true, "aws:cdk:enable-path-metadata": true},
	})
	stack := awscdk.NewStack(app, &r.Installation.Name, &awscdk.StackProps{Description: new("stackrun: Git pushes become Pulumi runs")})
	installation, err := infra.New(stack, "Stackrun", r)
	if err != nil {
		return err
	}
	for name, value := range map[string]*string{"Url": installation.URL, "WebhookUrl": installation.WebhookURL, "AlarmTopic": installation.Alarms.TopicArn()} {
		awscdk.NewCfnOutput(stack, &name, &awscdk.CfnOutputProps{Value: value})
	}
	// W3005 is about the redundant DependsOn that the CDK gives every function.
	stack.AddMetadata(new("cfn-lint"), map[string]map[string][]string{"config": {"ignore_checks": {"W3005"}}})
	awscdk.Aspects_Of(app).Add(cdknag.NewAwsSolutionsChecks(nil), nil)
	app.Synth(nil)
	return nil
}
