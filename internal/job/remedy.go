package job

import "strings"

// remedies pair words of Pulumi's errors with what to do about them here.
var remedies = []struct{ symptom, remedy string }{
	{"incorrect passphrase", "The stack was made with another passphrase. Store it with `stackrun secret set NAME`, " +
		"and give the stack `env: {PULUMI_CONFIG_PASSPHRASE: {secret: NAME}}`."},
	{"no space left on device", "The task's disk is full. Raise disk in the profile, or free space on this machine in local mode."},
	{"no language plugin", "The runner lacks this project's runtime. Install it, or use a runner image that has it."},
}

// withRemedy adds the next step to an error that people often meet.
func withRemedy(message string) string {
	for _, r := range remedies {
		if strings.Contains(strings.ToLower(message), r.symptom) {
			return message + "\n" + r.remedy
		}
	}
	return message
}
