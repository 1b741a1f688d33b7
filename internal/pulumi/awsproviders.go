package pulumi

import stackconfig "github.com/pulumi/pulumi/sdk/v3/go/common/resource/config"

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

// ConfiguredAWSProvider returns the default provider, as a stack's config file and its project set it.
func (w *Workspace) ConfiguredAWSProvider(file string) (AWSProvider, error) {
	files, err := w.loadConfig(file)
	if err != nil {
		return AWSProvider{}, err
	}
	text := func(key string) string {
		value, _ := files.value(files.key(key))
		text, _ := value.Value(stackconfig.NopDecrypter)
		return text
	}
	return AWSProvider{text("aws:profile"), text("aws:region")}, nil
}
