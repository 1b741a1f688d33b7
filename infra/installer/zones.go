package installer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/protocol"
)

// The ECS guide names zones of these regions that have no Fargate, or none for arm64.
// In any other region, any two zones will do.
var (
	fargateZones = map[string][]string{
		"us-east-1": {"use1-az1", "use1-az2"}, "us-west-1": {"usw1-az1", "usw1-az3"}, "ap-northeast-1": {"apne1-az1", "apne1-az4"},
		"ca-central-1": {"cac1-az1", "cac1-az2"}, "cn-north-1": {"cnn1-az1", "cnn1-az2"},
	}
	doubtfulZones = []string{"use1-az3", "usw1-az2", "apne1-az3", "cac1-az4", "cnn1-az4"}
)

// A zone's ID starts with its region's name in short, as apne1 stands for ap-northeast-1.
var (
	usualRegion = regexp.MustCompile(`^[a-z]{2}(-gov)?-(north|south|east|west|central)+-\d+$`)
	shortRegion = strings.NewReplacer("north", "n", "south", "s", "east", "e", "west", "w", "central", "c", "gov", "g", "-", "")
)

func (i *Installer) checkZones() (findings []protocol.Finding) {
	if !usualRegion.MatchString(i.region()) {
		return nil
	}
	for _, zone := range i.Release.Installation.Hosting.Zones {
		if !strings.HasPrefix(zone, shortRegion.Replace(i.region())+"-az") {
			findings = append(findings, protocol.Failed("network", "zone %s is not in %s", zone, i.region()).
				Fix("Correct zones in %s. `aws ec2 describe-availability-zones --region %s` lists the IDs.", i.Release.File, i.region()))
		}
	}
	return findings
}

// chooseZones never moves a network that exists, unless the file says so.
func (i *Installer) chooseZones(deployed *stack) []string {
	switch written := i.Release.Installation.Hosting.Zones; {
	case len(written) > 0:
		return slices.Sorted(slices.Values(written))
	case deployed != nil && deployed.hasNetwork:
		return deployed.zones
	default:
		return fargateZones[i.region()]
	}
}
