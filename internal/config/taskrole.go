package config

// Role is a task role: an existing one, or one to be made.
type Role struct {
	ARN string
	// Policies are managed policies to attach: ARNs, or the names of AWS's own.
	Policies []string
}

func (r *reader) role(f field) Role {
	var role Role
	r.object(f, fields{
		"role": func(f field) { role.ARN = r.checked(f, checkRoleARN) },
		"policies": func(f field) {
			role.Policies = r.list(f, shapedLike(policyName, "a managed policy's ARN, or the name of one of AWS's"))
		},
	})
	if role.ARN != "" && len(role.Policies) > 0 {
		r.fail(f.line, "%s has both role and policies; an existing role brings its own policies", f.key)
	}
	return role
}
