package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
)

func roleKeys() Keys {
	role := Keys{
		"role":     key("The ARN of an existing IAM role to use. It has to trust ecs-tasks.amazonaws.com.", text()),
		"policies": key("The managed policies to attach to the role that stackrun creates. Each is an ARN or the name of an AWS managed policy.", list(text())),
	}
	return Keys{
		"allow": key("The AWS services that the profile's programs may manage, and whose settings its previews may read. Each item is an IAM action or one of "+
			strings.Join(slices.Sorted(maps.Keys(config.AWSServices)), ", ")+". A profile with no role, policies, awsProfiles or reviews defaults to "+
			strings.Join(config.DefaultAllow, ", ")+".", list(text())),
		"preview": key("The IAM role of runs that change nothing, such as previews and drift checks.", object(join(role, Keys{
			"allow": key("Further IAM actions that the preview role may use on any resource. The code of pull requests gets them too.", list(text())),
		}))),
		"apply": key("The IAM role of runs that change resources or state.", object(role)),
	}
}
