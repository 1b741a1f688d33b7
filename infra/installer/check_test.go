package installer

import (
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/account"
	"github.com/stackrun/stackrun/internal/config"
)

func installerIn(region string, zones ...string) *Installer {
	return &Installer{
		Account: &account.Account{AWS: aws.Config{Region: region}},
		Release: &release.Release{Installation: &config.Installation{Hosting: config.Hosting{Zones: zones}}},
	}
}

func TestZonesHaveToBeOfTheRegion(t *testing.T) {
	for region, zone := range map[string]string{"us-east-1": "use1-az6", "ap-northeast-1": "apne1-az4", "eu-central-2": "euc2-az1", "us-gov-west-1": "usgw1-az2"} {
		findings := installerIn(region, zone, "euw1-az1").checkZones()
		require.Len(t, findings, 1, region)
		require.Equal(t, "zone euw1-az1 is not in "+region, findings[0].Message)
	}
}

func TestAStacksRoleIsReported(t *testing.T) {
	const role = "arn:aws:iam::111111111111:role/cdk-hnb659fds-cfn-exec-role"
	i := installerIn("us-east-1")
	require.Empty(t, i.checkStackRole(&stack{}))
	require.Contains(t, i.checkStackRole(&stack{role: role})[0].Message, role)
}
