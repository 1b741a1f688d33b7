package schema

func approvers() *Schema {
	users := list(text())
	return either(users, object(Keys{
		"users":     key("The people whose approvals count. Each is a login on the Git host, the name on a token, or the email address of a sign-in. Teams are not supported.", users),
		"count":     key("How many people have to approve a plan. It defaults to one.", integer(1, 10)),
		"notAuthor": keyOr(false, "Whether an approval by the change's own author is left out of the count.", boolean()),
	}))
}

// policy is a policy whose packs take some further keys.
func policy(packKeys Keys) *Schema {
	pack := object(join(packKeys, Keys{
		"path":   key("The folder that holds the policy pack.", text()),
		"config": key("The pack's config, with a key for each of its policies.", &Schema{Type: Types{"object"}}),
	}))
	return object(Keys{
		"neverDelete": key("Patterns of the resource types or URNs that no run may delete or replace. In a pattern, * stands for any text.", list(text())),
		"packs":       key("The Pulumi policy packs that check each plan. Each is the path of a pack's folder, or a mapping with path and config.", list(either(text(), pack))),
	})
}
