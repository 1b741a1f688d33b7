package protocol

// The variables in which a task definition describes its profile's roles. Local mode sets none.
const (
	// EnvRolePath and EnvRoleBoundary are the IAM path and the permissions boundary that a
	// program has to give to the roles that it creates. They are unset if the profile allows no service.
	EnvRolePath     = "STACKRUN_ROLE_PATH"
	EnvRoleBoundary = "STACKRUN_ROLE_BOUNDARY"
	// EnvAllow is the profile's allow list as the installation file would have it: [s3, lambda].
	EnvAllow = "STACKRUN_ALLOW"
)
