package protocol

import "github.com/stackrun/stackrun/internal/config"

// StandIns is the part of a job that makes it a preview without the stack's secrets. The
// job's passphrase is then a throwaway one, which opens nothing that is stored.
type StandIns struct {
	// Secrets are the stand-ins for the withheld secrets that config names.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Deployed is what the stack's state was made from, if that is known.
	Deployed *Deployed `json:"deployed,omitempty"`
}

// Deployed is the code and config behind a stack's state.
type Deployed struct {
	Commit    string                  `json:"commit"`
	Dir       string                  `json:"dir"`
	ConfigDir string                  `json:"configDir"`
	Config    map[string]config.Value `json:"config,omitempty"`
	// Rotated names a secret in Config that has changed since, so that it cannot be run as it was.
	Rotated string `json:"rotated,omitempty"`
}

// Sealed is secrets that Pulumi has encrypted with one passphrase and salt.
type Sealed struct {
	Salt        string   `json:"salt" maxLength:"300"`
	Ciphertexts []string `json:"ciphertexts,omitempty" maxItems:"10000"`
}

// MaxSealed is how many bytes of ciphertext go into one request, which has to pass through a function.
const MaxSealed = 2 << 20

// SealedSecrets asks for the stand-ins of the secrets in a config file and in a state.
// The config comes with each request, as it shows which of a state's secrets are among
// those that previews get.
type SealedSecrets struct {
	Config Sealed `json:"config,omitzero"`
	State  Sealed `json:"state,omitzero"`
}

// Opened holds a stand-in for each of some ciphertexts.
type Opened struct {
	Locked   bool              `json:"locked,omitempty" doc:"True if the stack's passphrase is not the one that they were encrypted with."`
	StandIns map[string]string `json:"standIns,omitempty" doc:"By the hash of the ciphertext. One that is damaged is left out."`
}

// OpenedSecrets answers [SealedSecrets].
type OpenedSecrets struct {
	Config Opened `json:"config"`
	State  Opened `json:"state"`
}
