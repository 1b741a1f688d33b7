package infra

import (
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsec2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"

	"github.com/stackrun/stackrun/internal/launch"
)

// usePublicNetwork places tasks in public subnets, with an address of their own
// and no ingress. A NAT gateway would cost more in a day than all the rest does
// in a month.
func (b *builder) usePublicNetwork(placement *launch.Placement) {
	if b.vpc == nil {
		b.addPublicNetwork()
	}
	placement.PublicIP = true
	placement.SecurityGroups = []string{*b.egress.SecurityGroupId()}
	for _, subnet := range *b.vpc.PublicSubnets() {
		placement.Subnets = append(placement.Subnets, *subnet.SubnetId())
	}
}

func (b *builder) addPublicNetwork() {
	// A subnet cannot move, and its replacement would want the same addresses while it
	// still exists. Other zones therefore make another network.
	zones := slices.Sorted(slices.Values(b.release.Zones))
	id := strings.Join(append([]string{"Network"}, zones...), "-")
	b.vpc = awsec2.NewVpc(b.Construct, &id, &awsec2.VpcProps{
		MaxAzs: jsii.Number(2), NatGateways: jsii.Number(0), RestrictDefaultSecurityGroup: new(false),
		SubnetConfiguration: &[]*awsec2.SubnetConfiguration{{Name: new("Public"), SubnetType: awsec2.SubnetType_PUBLIC, MapPublicIpOnLaunch: new(false)}},
	})
	// The construct knows zones only by their names, which differ from account to account.
	for i, zone := range zones {
		subnet := (*b.vpc.PublicSubnets())[i].Node().DefaultChild().(awsec2.CfnSubnet)
		subnet.AddPropertyDeletionOverride(new("AvailabilityZone"))
		subnet.SetAvailabilityZoneId(&zone)
	}
	suppress(b.vpc, "VPC7", "Nothing in this network listens. A profile that needs flow logs can name subnets of its own.")
	b.egress = awsec2.NewSecurityGroup(b.Construct, new("Egress"), &awsec2.SecurityGroupProps{
		Vpc: b.vpc, Description: new("stackrun tasks: no ingress"),
	})
}

// placeInNetwork puts a function in the subnets that the installation file names, if any.
// The function's construct would want their VPC too, which the file need not name.
func (b *builder) placeInNetwork(function awslambda.Function) {
	if network := b.in.Hosting.Functions; len(network.Subnets) > 0 {
		function.Node().DefaultChild().(awslambda.CfnFunction).SetVpcConfig(&awslambda.CfnFunction_VpcConfigProperty{
			SubnetIds: jsii.Strings(network.Subnets...), SecurityGroupIds: jsii.Strings(network.SecurityGroups...),
		})
	}
}

// networkRights let Lambda attach a function to its subnets. The function's own code has the
// same role, and only its calls carry lambda:SourceFunctionArn.
func (b *builder) networkRights(function string) []statement {
	if len(b.in.Hosting.Functions.Subnets) == 0 {
		return nil
	}
	const actions = "ec2:CreateNetworkInterface ec2:DeleteNetworkInterface ec2:DescribeNetworkInterfaces ec2:DescribeSubnets " +
		"ec2:AssignPrivateIpAddresses ec2:UnassignPrivateIpAddresses"
	return []statement{
		allow(actions, "*"),
		deny(actions, "*").when("ArnEquals", "lambda:SourceFunctionArn", arn("lambda", "function:"+b.name(function))),
	}
}
