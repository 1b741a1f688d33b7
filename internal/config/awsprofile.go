package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// AWSProfile is a name by which a program reaches another account. It stands for
// one role in previews and another in applies.
type AWSProfile struct {
	Preview, Apply string
	// Trail, if it is set, may look up CloudTrail's events. The api function lends it, and no task may assume it.
	Trail  string
	Region string
}

// Role returns the ARN of the role to assume.
func (p AWSProfile) Role(writes bool) string {
	if writes {
		return p.Apply
	}
	return p.Preview
}

// TrailRoles returns those of the AWS profiles, each once.
func (t Task) TrailRoles() (roles []string) {
	for _, p := range t.AWSProfiles {
		if p.Trail != "" {
			roles = append(roles, p.Trail)
		}
	}
	slices.Sort(roles)
	return slices.Compact(roles)
}

// TaskRoleProfile is an AWS profile that assumes no role, so that an SDK uses the task's own.
// The dot keeps it apart from any name in the installation file.
const TaskRoleProfile = "stackrun.task"

// RunAWSConfig returns the AWS config file of a run. Every section has a region, which is the
// task's unless an AWS profile names another.
func (t Task) RunAWSConfig(run string, writes bool, region string) string {
	t.AWSProfiles = maps.Clone(t.AWSProfiles)
	for name, p := range t.AWSProfiles {
		p.Region = cmp.Or(p.Region, region)
		t.AWSProfiles[name] = p
	}
	text := t.AWSConfig(run, writes) + fmt.Sprintf("[profile %s]\nregion = %s\n", TaskRoleProfile, region)
	if _, named := t.AWSProfiles["default"]; named {
		return text
	}
	return text + fmt.Sprintf("[default]\nregion = %s\n", region)
}

// RegionsBesides returns the other regions that the AWS profiles name, by profile.
func (t Task) RegionsBesides(region string) map[string]string {
	regions := map[string]string{}
	for name, p := range t.AWSProfiles {
		if p.Region != "" && p.Region != region {
			regions[name] = p.Region
		}
	}
	return regions
}

// AWSConfig returns that file's sections for the AWS profiles. They hold no credentials:
// a role assumed from a task role lasts an hour at most, and this way the SDKs assume
// it again by themselves.
func (t Task) AWSConfig(run string, writes bool) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(t.AWSProfiles)) {
		p := t.AWSProfiles[name]
		fmt.Fprintf(&text, "[profile %s]\nrole_arn = %s\ncredential_source = EcsContainer\nrole_session_name = stackrun-%s\nduration_seconds = 3600\n",
			name, p.Role(writes), run)
		if p.Region != "" {
			fmt.Fprintf(&text, "region = %s\n", p.Region)
		}
	}
	return text.String()
}

func (r *reader) awsProfile(f field) AWSProfile {
	var p AWSProfile
	before := len(r.problems)
	r.object(f, fields{
		"preview": func(f field) { p.Preview = r.checked(f, checkRoleARN) },
		"apply":   func(f field) { p.Apply = r.checked(f, checkRoleARN) },
		"trail":   func(f field) { p.Trail = r.checked(f, checkRoleARN) },
		"region":  func(f field) { p.Region = r.checked(f, checkRegion) },
	})
	if (p.Preview == "" || p.Apply == "") && len(r.problems) == before {
		r.fail(f.line, "AWS profile %s needs a role's ARN for both preview and apply", clip(f.key))
	}
	return p
}
