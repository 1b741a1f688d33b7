// Package protocol is the HTTP API's vocabulary, with a client. The types in
// api.go are public: fields may be added, and none may change its meaning. A type's
// name is part of the OpenAPI document. The package decides nothing and stores nothing.
package protocol

import (
	"crypto/sha256"
	"fmt"
	"time"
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
	// These are the two parts of package inventory.
	ArtifactInventory ArtifactKind = "inventory"
	ArtifactDetails   ArtifactKind = "details"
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
	Kind ArtifactKind `json:"kind" enum:"log,diff,outputs,plan,resources,inventory,details"`
	// Chunk numbers the parts of a log.
	Chunk int   `json:"chunk,omitempty" minimum:"0" maximum:"999999"`
	Size  int64 `json:"size" minimum:"1" maximum:"67108864"`
}

// UploadTarget is the URL to PUT an artifact to, or to GET one from.
type UploadTarget struct {
	URL string `json:"url"`
}
