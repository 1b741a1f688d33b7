package stack

import "cmp"

// explainRegions tells people that a stack's resources are not where its AWS profile says.
func (s *Stack) explainRegions() {
	if _, chosen := s.Job.Settings.Env["AWS_REGION"]; chosen || len(s.Job.IgnoredRegions) == 0 {
		return
	}
	region := s.Getenv("AWS_REGION")
	s.Log.Say("The stack was first deployed with %s as its default region, and keeps that whatever its AWS profiles name.", region)
	for _, provider := range s.State.AWSProviders() {
		profile := cmp.Or(provider.Profile, s.Getenv("AWS_PROFILE"))
		if named := s.Job.IgnoredRegions[profile]; named != "" && provider.Region == region {
			s.Warn("AWS profile %s names the region %s, but the stack's resources are in %s, and stay there. "+
				"Set AWS_REGION under env: to %[3]s to keep them there, or to %[2]s to have them replaced in that region", profile, named, region)
		}
	}
}
