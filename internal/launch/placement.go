package launch

// Container is the name of the runner's container in every task definition.
const Container = "runner"

// Placement says where and as whom a profile's tasks run on Fargate. The
// deployment stores it as JSON in a parameter, because the placements of many
// profiles would not fit in a function's 4 KB of environment.
type Placement struct {
	TaskDefinition string   `json:"taskDefinition"`
	PreviewRole    string   `json:"previewRole"`
	ApplyRole      string   `json:"applyRole"`
	Subnets        []string `json:"subnets"`
	SecurityGroups []string `json:"securityGroups"`
	PublicIP       bool     `json:"publicIp"`
	// Image and CPU repeat the task definition's, for `stackrun doctor`.
	Image string `json:"image"`
	CPU   int    `json:"cpu"`
}

// Role returns the ARN of the role that a task gets.
func (p Placement) Role(writes bool) string {
	if writes {
		return p.ApplyRole
	}
	return p.PreviewRole
}
