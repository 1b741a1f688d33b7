package protocol

// The variables that a deployment gives its functions. Runners get [EnvURL] from
// the function that launches them.
const (
	// EnvInstallation is the path of the installation file. The default is
	// [InstallationFile], beside the function's binary.
	EnvInstallation = "STACKRUN_INSTALLATION"
	EnvTable        = "STACKRUN_TABLE"
	EnvCluster      = "STACKRUN_CLUSTER"
	// EnvArtifacts is the artifact bucket's name.
	EnvArtifacts = "STACKRUN_ARTIFACTS"
	// EnvBackend is the Pulumi backend of stacks that name none.
	EnvBackend = "STACKRUN_BACKEND"
)

// InstallationFile is the usual name of the installation file.
const InstallationFile = "installation.yaml"
