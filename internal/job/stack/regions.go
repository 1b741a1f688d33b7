package stack

import (
	"cmp"

	"github.com/stackrun/stackrun/internal/pulumi"
)

// ExplainRegions tells people that a stack's resources are not where its AWS profile says.
// The stack has to be configured.
func (s *Stack) ExplainRegions() {
	if _, chosen := s.Job.Settings.Env["AWS_REGION"]; chosen || len(s.Job.IgnoredRegions) == 0 {
		return
	}
	region := s.Getenv("AWS_REGION")
	s.Log.Say("The stack was first deployed with %s as its default region, and keeps that whatever its AWS profiles name.", region)
	providers := s.State.AWSProviders()
	// The state does not know of an AWS profile that this run is the first to use. Pulumi reports config that cannot be read.
	if next, err := s.Pulumi.ConfiguredAWSProvider(s.Source.ConfigFile()); err == nil && next.Region == "" {
		providers = append(providers, pulumi.AWSProvider{Profile: next.Profile, Region: region})
	}
	for _, provider := range providers {
		profile := cmp.Or(provider.Profile, s.Getenv("AWS_PROFILE"))
		if named := s.Job.IgnoredRegions[profile]; named != "" && provider.Region == region {
			s.Warn("AWS profile %s names the region %s, but the stack's resources are in %s, and stay there. "+
				"Set AWS_REGION under env: to %[3]s to keep them there, or to %[2]s to have them replaced in that region", profile, named, region)
		}
	}
}
