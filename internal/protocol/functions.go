package protocol

import "github.com/stackrun/stackrun/internal/lifecycle"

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
	// EnvWebhookURL is the webhook function's address.
	EnvWebhookURL = "STACKRUN_WEBHOOK_URL"
	// EnvTrailRole is the ARN of the role that looks up CloudTrail's events.
	EnvTrailRole = "STACKRUN_TRAIL_ROLE"
)

// The source and the type of the events that announce runs on EventBridge.
const (
	EventSource = "stackrun"
	EventType   = "stackrun run"
)

// Trigger is an event with which a user's own rule starts an operation.
type Trigger struct {
	Stack     string              `json:"stack"`
	Operation lifecycle.Operation `json:"operation"`
	// ID, if it is set, makes an event that is delivered twice count once.
	ID string `json:"id,omitempty"`
}

// StuckMessage is what is logged for a run that an operator should look at. An
// alarm counts it.
const StuckMessage = "a run is stuck"

// Deployment says where an installation's parts are. It is stored as JSON in a
// parameter, which is how commands find an installation by its name.
type Deployment struct {
	URL         string `json:"url"`
	WebhookURL  string `json:"webhookUrl"`
	Table       string `json:"table"`
	StateBucket string `json:"stateBucket"`
	StateRegion string `json:"stateRegion"`
}

// InstallationFile is the usual name of the installation file.
const InstallationFile = "installation.yaml"
