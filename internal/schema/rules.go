package schema

// approvalKeys are those that profiles share with stacks, but for the expiry, which has no default there.
func approvalKeys() Keys {
	all := settingKeys()
	return Keys{"approval": all["approval"], "approveEmpty": all["approveEmpty"], "approvers": all["approvers"]}
}

func approvers() *Schema {
	users := list(text())
	return either(users, object(Keys{
		"users":     key("Logins on the Git host, or names of tokens. Teams are not looked up.", users),
		"count":     key("How many approvals it takes, if more than one.", integer(1, 10)),
		"notAuthor": keyOr(false, "Does not count the author's own approval.", boolean()),
	}))
}

// policy is a policy whose packs take some further keys.
func policy(packKeys Keys) *Schema {
	pack := object(join(packKeys, Keys{
		"path":   key("The pack's folder.", text()),
		"config": key("The pack's config, with a key for each of its policies.", &Schema{Type: Types{"object"}}),
	}))
	return object(Keys{
		"neverDelete": key("Patterns of resource types or URNs that may not be deleted or replaced. * stands for any text.", list(text())),
		"packs":       key("Pulumi policy packs.", list(either(text(), pack))),
	})
}
