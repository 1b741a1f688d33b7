package schema

func roleKeys() Keys {
	role := object(Keys{
		"role":     key("The ARN of an existing IAM role to use. It has to trust ecs-tasks.amazonaws.com.", text()),
		"policies": key("The managed policies to attach to the role that stackrun creates. Each is an ARN or the name of an AWS managed policy.", list(text())),
	})
	return Keys{
		"preview": key("The IAM role of runs that change nothing, such as previews and drift checks.", role),
		"apply":   key("The IAM role of runs that change resources or state.", role),
	}
}
