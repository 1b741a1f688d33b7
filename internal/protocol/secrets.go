package protocol

import "time"

// SecretValue sets a secret.
type SecretValue struct {
	Value     string `json:"value"`
	Redeploy  bool   `json:"redeploy,omitempty" doc:"Deploy each stale stack again, with the code that it has."`
	Emergency string `json:"emergency,omitempty" maxLength:"1000" doc:"The reason why those runs may not wait."`
}

// SecretSet is the answer to a [SecretValue].
type SecretSet struct {
	Name  string   `json:"name"`
	Stale []string `json:"stale" doc:"The stacks that were last deployed with another value."`
	Redeployed
}

// Redeployment asks for stacks to be deployed again with the code and inputs that they have.
type Redeployment struct {
	Stacks    []string `json:"stacks" minItems:"1" maxItems:"1000"`
	Emergency string   `json:"emergency,omitempty" maxLength:"1000" doc:"The reason why they may not wait."`
}

// Redeployed is what came of a [Redeployment].
type Redeployed struct {
	Runs    []Run    `json:"runs,omitempty"`
	Refused []string `json:"refused,omitempty" doc:"The reason for each stack that could not be queued."`
}

// Secret is a secret without its value.
type Secret struct {
	Name    string     `json:"name"`
	Changed *time.Time `json:"changed,omitempty" doc:"When it was last stored. It is missing if stackrun does not keep a value."`
	KeptAt  string     `json:"keptAt,omitempty" doc:"Where the installation file says that it is, if it does."`
	// Installation is true if the installation file uses it, as for a Git host's token.
	Installation bool         `json:"installation,omitempty" doc:"True if the installation file uses it."`
	Users        []SecretUser `json:"users"`
}

// SecretUser is a stack that refers to a secret, or was deployed with it.
type SecretUser struct {
	Stack    string `json:"stack"`
	Deployed string `json:"deployed,omitempty" doc:"The version that it was last deployed with. Versions can be compared only within a profile."`
	Current  string `json:"current,omitempty" doc:"The version that it would get if it were deployed again."`
	Stale    bool   `json:"stale"`
}
