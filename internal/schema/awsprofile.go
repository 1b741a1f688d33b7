package schema

func awsProfileKeys() Keys {
	return Keys{
		"awsProfiles": key("Named AWS profiles through which programs reach other accounts. A program chooses one with aws:profile or AWS_PROFILE.", named(object(Keys{
			"preview": key("The ARN of the role that previews assume. It has to trust the preview task role.", text()),
			"apply":   key("The ARN of the role that other runs assume. It has to trust the apply task role.", text()),
			"trail":   key("The ARN of a role that may look up CloudTrail's events, to say who caused drift. It has to trust the role of the api function.", text()),
			"region":  key("The default region of this AWS profile. A stack that was deployed without it keeps the installation's region.", text()),
		}, "preview", "apply"))),
	}
}
