package schema

func hostingKeys() Keys {
	return Keys{
		"tags":                key("Up to 40 AWS tags for the installation's resources and tasks.", named(text())),
		"permissionsBoundary": key("The permissions boundary of every role that the installation creates. It is the ARN of a managed policy, or the name of one in the account.", text()),
		"zones":               key("The IDs of the two availability zones of the network that stackrun creates, such as use1-az1. By default a new installation gets two that have Fargate.", list(text())),
		"apiGateway":          keyOr(false, "Whether API Gateway serves the API and the webhooks instead of Lambda's function URLs. Changing it changes both addresses.", boolean()),
		"functions": key("Your own private subnets for stackrun's functions. By default the functions run outside any VPC.", object(Keys{
			"subnets":        key("The IDs of the subnets. They need a route to AWS's services and to your Git hosts.", list(text())),
			"securityGroups": key("The IDs of the functions' security groups. They need no ingress.", list(text())),
		}, "subnets", "securityGroups")),
		"domain": key("Your own host name for the dashboard and the API. Webhooks and runners keep their generated addresses.", object(Keys{
			"name":        key("The host name, such as stackrun.example.com.", text()),
			"certificate": key("The ARN of an ACM certificate for that name, in the installation's region.", text()),
		}, "name", "certificate")),
	}
}
