package infra

import (
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"

	"github.com/stackrun/stackrun/internal/protocol"
)

// addTrailRole adds the role that the api function lends to a drift check, which looks up who
// has changed a resource. It is no right of the preview role, since pull requests have that one.
func (b *builder) addTrailRole(api awslambda.Function) {
	role := b.addRole(b.Construct, "TrailRole", api.GrantPrincipal(), allow("cloudtrail:LookupEvents", "*"))
	suppress(role, "IAM5", "cloudtrail:LookupEvents takes no resource.")
	lent := []string{*role.RoleArn()}
	for _, profile := range b.profiles() {
		lent = append(lent, profile.Task.TrailRoles()...)
	}
	b.APIRole = api.Role().RoleArn()
	for _, s := range *build(allow("sts:AssumeRole", lent...)) {
		api.AddToRolePolicy(s)
	}
	api.AddEnvironment(new(protocol.EnvTrailRole), role.RoleArn(), nil)
}
