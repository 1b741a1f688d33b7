package pulumi

// AWSProvider is how a provider of AWS resources was last configured. Either field may be empty.
type AWSProvider struct{ Profile, Region string }

// AWSProviders returns those in the state.
func (s State) AWSProviders() (providers []AWSProvider) {
	for _, r := range s.deployment.Resources {
		if r.Type == providerPrefix+"aws" || r.Type == providerPrefix+"aws-native" {
			profile, _ := r.Inputs["profile"].(string)
			region, _ := r.Inputs["region"].(string)
			providers = append(providers, AWSProvider{profile, region})
		}
	}
	return providers
}
