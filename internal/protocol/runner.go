// Package protocol is the HTTP API's vocabulary, with a client. The types in
// api.go are public: fields may be added, and none may change its meaning.
package protocol

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Prefix is the path under which the API lives.
const Prefix = "/api/v1"

// The variables that a runner is started with.
const (
	EnvURL       = "STACKRUN_URL"
	EnvAttempt   = "STACKRUN_ATTEMPT"
	EnvClaimCode = "STACKRUN_CLAIM_CODE"
	// EnvWorkDir is the folder under which the runner checks out.
	EnvWorkDir = "STACKRUN_WORK_DIR"
	// EnvPassEnv lists, with commas, more of the runner's variables that programs get.
	EnvPassEnv = "STACKRUN_PASS_ENV"
)

// Mark returns the variable that every process of a task inherits. It names the task's
// first attempt.
func Mark(attempt string) string { return EnvAttempt + "=" + attempt }

// Claim is a runner's first request.
type Claim struct {
	Code string `json:"code" maxLength:"100"`
	// Nonce is made by the runner. It tells a repeat from another runner's claim.
	Nonce string `json:"nonce" minLength:"16" maxLength:"100"`
	// Task is the launcher's ID for the task in which the runner is.
	Task string `json:"task" minLength:"1" maxLength:"300"`
	// Proof shows the task's role, on AWS. See package identity.
	Proof string `json:"proof,omitempty" maxLength:"10000"`
}

// Job is the answer to a claim: all that the attempt needs.
type Job struct {
	// Token is good for this attempt's calls, until it ends.
	Token     string              `json:"token"`
	Run       string              `json:"run"`
	Stack     string              `json:"stack"`
	Operation lifecycle.Operation `json:"operation"`
	Purpose   lifecycle.Purpose   `json:"purpose,omitempty"`
	Options   config.Options      `json:"options,omitzero"`

	// Repository and Delivery are for the runner's own log.
	Repository string `json:"repository,omitempty"`
	Delivery   string `json:"delivery,omitempty"`

	Remote forge.Remote `json:"remote"`
	Commit string       `json:"commit"`
	// Ref is the full name of the branch or tag that led to the commit, if any.
	Ref string `json:"ref,omitempty"`
	// Merge is set if Commit is a pull request's head.
	Merge *lifecycle.Merge `json:"merge,omitempty"`
	// Dir holds the project, and ConfigDir its Pulumi.<stack>.yaml files.
	Dir       string `json:"dir"`
	ConfigDir string `json:"configDir"`

	Settings    config.Stack `json:"settings"`
	Project     string       `json:"project"`
	PulumiStack string       `json:"pulumiStack"`
	Backend     string       `json:"backend"`
	Passphrase  string       `json:"passphrase"`
	// Secrets are the values of the secrets that the settings name.
	Secrets map[string]string `json:"secrets,omitempty"`
	// Withheld names those that a pull request's code does not get.
	Withheld       []string          `json:"withheld,omitempty"`
	SecretVersions map[string]string `json:"-"`
	// Rotated is true if the stack was last deployed with a secret's value that is not among Secrets.
	Rotated bool `json:"rotated,omitempty"`
	// StandIns is set for a preview that does without the passphrase.
	StandIns *StandIns `json:"standIns,omitempty"`
	// AWSConfig is an AWS config file with the profiles that the program may use.
	AWSConfig string `json:"awsConfig,omitempty"`
	// Masks are further values to keep out of the log.
	Masks []string `json:"masks,omitempty"`

	// Deployed is true when stackrun has deployed the stack, so that its state must exist.
	Deployed bool `json:"deployed,omitempty"`
	// Managed is false when any resources in the state are someone else's work.
	Managed bool `json:"managed,omitempty"`
	// Formerly is the <project>/<stack> under which it was deployed, if that is another.
	Formerly string `json:"formerly,omitempty"`
	// WithoutCode is true for a destroy that is to do without the stack's code.
	WithoutCode bool `json:"bare,omitempty"`
	// Scratch is true when the profile may not read the stack's state.
	Scratch bool `json:"scratch,omitempty"`

	Rule config.Approval `json:"rule,omitzero"`
	// Approved is the digest of the plan that people agreed to, if they did, and
	// SavedPlan the attempt that stored it.
	Approved  string `json:"approved,omitempty"`
	SavedPlan string `json:"savedPlan,omitempty"`
	// Basis changes with whatever a plan rests on besides the commit and the state.
	Basis string `json:"basis,omitempty"`

	Policy config.Policy `json:"policy,omitzero"`
	// PolicyCommit has the repository's own packs. Empty means its default branch.
	PolicyCommit string                  `json:"policyCommit,omitempty"`
	PackRemotes  map[string]forge.Remote `json:"packRemotes,omitempty"`

	Cache Cache `json:"cache,omitzero"`
	Reads

	DriftIgnore []string `json:"driftIgnore,omitempty"`
	// ExpectedDigest is the digest that the state has to have for a revert to go on.
	ExpectedDigest string `json:"unmoved,omitempty"`

	// Writers, Suspects and Interrupted are the stack's; see [lifecycle.Stack].
	Writers     []lifecycle.Writer `json:"writers,omitempty"`
	Suspects    []lifecycle.Create `json:"suspects,omitempty"`
	Interrupted []lifecycle.Create `json:"interrupted,omitempty"`
	Repair      lifecycle.Repair   `json:"repair,omitzero"`

	// Again says how a person starts the run anew; see [lifecycle.Run.Again].
	Again string `json:"again,omitempty"`
	// Substitutes are tried in turn if the Git host no longer has Commit.
	Substitutes []lifecycle.Substitute `json:"substitutes,omitempty"`
	// Applied is what the run has changed before this attempt.
	Applied lifecycle.Applied `json:"applied,omitzero"`

	Heartbeat time.Duration `json:"heartbeat"`
	// KeepWarm is how long the task may wait for another attempt.
	KeepWarm time.Duration `json:"keepWarm,omitempty"`
}

// WarmHash returns what a result says of the secret with which its runner will wait.
func WarmHash(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }

// Next is the answer to a warm runner.
type Next struct {
	Attempt string        `json:"attempt,omitempty" doc:"The attempt to claim, if there is one."`
	Code    string        `json:"code,omitempty" doc:"Its claim code."`
	Pause   time.Duration `json:"pause,omitempty" doc:"How long to wait before asking again, in nanoseconds."`
}

// Directive is the answer to a heartbeat.
type Directive struct {
	Cancel bool `json:"cancel"`
}

// ArtifactKind is something that a runner uploads.
type ArtifactKind string

// The artifacts.
const (
	ArtifactLog     ArtifactKind = "log"
	ArtifactDiff    ArtifactKind = "diff"
	ArtifactOutputs ArtifactKind = "outputs"
	ArtifactPlan    ArtifactKind = "plan"
	// ArtifactResources is the stack's resources, without their properties.
	ArtifactResources ArtifactKind = "resources"
)

// MaxArtifactSize bounds an upload, so that it fits in a function's response.
const MaxArtifactSize = 4 << 20

// MaxSize bounds an artifact of the kind. A plan passes through no function.
func (k ArtifactKind) MaxSize() int {
	if k == ArtifactPlan {
		return 64 << 20
	}
	return MaxArtifactSize
}

// Upload asks where to put an artifact.
type Upload struct {
	Kind ArtifactKind `json:"kind" enum:"log,diff,outputs,plan,resources"`
	// Chunk numbers the parts of a log.
	Chunk int   `json:"chunk,omitempty" minimum:"0" maximum:"999999"`
	Size  int64 `json:"size" minimum:"1" maximum:"67108864"`
}

// UploadTarget is the URL to PUT an artifact to, or to GET one from.
type UploadTarget struct {
	URL string `json:"url"`
}
