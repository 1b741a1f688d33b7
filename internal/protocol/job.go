package protocol

import (
	"net/url"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Job is the answer to a claim: all that the attempt needs. Its parts are embedded so that
// the JSON is flat, as a runner of an earlier release expects it.
type Job struct {
	// Token is good for this attempt's calls, until it ends.
	Token     string              `json:"token"`
	Run       string              `json:"run"`
	Stack     string              `json:"stack"`
	Operation lifecycle.Operation `json:"operation"`
	Purpose   lifecycle.Purpose   `json:"purpose,omitempty"`
	Options   config.Options      `json:"options,omitzero"`
	Cache     Cache               `json:"cache,omitzero"`

	Labels
	Checkout
	Reads
	Target
	Credentials
	StackHistory
	Consent
	Policing
	DriftRules
	Leftovers
	Pacing
}

// Labels are for a runner's log and messages, and change nothing that it does.
type Labels struct {
	Repository string `json:"repository,omitempty"`
	Delivery   string `json:"delivery,omitempty"`
	// Again says how a person starts the run anew; see [lifecycle.Run.Again].
	Again string `json:"again,omitempty"`
}

// Checkout is the code that a job runs.
type Checkout struct {
	Remote forge.Remote `json:"remote"`
	Commit string       `json:"commit"`
	// Ref is the full name of the branch or tag that led to the commit, if any.
	Ref string `json:"ref,omitempty"`
	// Merge is set if Commit is a pull request's head.
	Merge *lifecycle.Merge `json:"merge,omitempty"`
	// Substitutes are tried in turn if the Git host no longer has Commit.
	Substitutes []lifecycle.Substitute `json:"substitutes,omitempty"`
	// Artifacts holds the downloads of each artifact whose ID stands for a commit in the job.
	Artifacts map[string][]Part `json:"artifacts,omitempty"`
	// Dir holds the project, and ConfigDir its Pulumi.<stack>.yaml files.
	Dir       string `json:"dir"`
	ConfigDir string `json:"configDir"`
	// WithoutCode is true for a destroy that is to do without the stack's code.
	WithoutCode bool `json:"bare,omitempty"`
}

// Target is the Pulumi stack that a job works on.
type Target struct {
	Settings    config.Stack `json:"settings"`
	Project     string       `json:"project"`
	PulumiStack string       `json:"pulumiStack"`
	Backend     string       `json:"backend"`
	// OwnBucket is true if Backend is in the installation's bucket on AWS.
	OwnBucket bool `json:"ownBucket,omitempty"`
	// Scratch is true when the profile may not read the stack's state.
	Scratch bool `json:"scratch,omitempty"`
}

// BackendAs returns the backend with the AWS profile that is to open it, if it is in the
// installation's bucket and names none. Pulumi would otherwise follow the stack's AWS_PROFILE.
func (t Target) BackendAs(awsProfile string) string {
	place, options, _ := strings.Cut(t.Backend, "?")
	query, err := url.ParseQuery(options)
	if !t.OwnBucket || awsProfile == "" || err != nil || query.Has("profile") {
		return t.Backend
	}
	query.Set("profile", awsProfile)
	return place + "?" + query.Encode()
}

// Credentials are the secrets that a job is given, and those that it has to do without.
type Credentials struct {
	Passphrase string `json:"passphrase"`
	// Secrets are the values of the secrets that the settings name.
	Secrets map[string]string `json:"secrets,omitempty"`
	// SecretVersions stay in the control plane, which records them on the run.
	SecretVersions map[string]string `json:"-"`
	// Withheld names those that a pull request's code does not get.
	Withheld []string `json:"withheld,omitempty"`
	// StandIns is set for a preview that does without the passphrase.
	StandIns *StandIns `json:"standIns,omitempty"`
	// AWSConfig is an AWS config file with the profiles that the program may use.
	AWSConfig string `json:"awsConfig,omitempty"`
	// ProfileRegions is true if the regions in that file count, and not the task's. Otherwise
	// IgnoredRegions has those that differ from the task's, by AWS profile.
	ProfileRegions bool              `json:"profileRegions,omitempty"`
	IgnoredRegions map[string]string `json:"ignoredRegions,omitempty"`
	// Masks are further values to keep out of the log.
	Masks []string `json:"masks,omitempty"`
}

// StackHistory is what stackrun has done with a job's stack so far.
type StackHistory struct {
	// Deployed is true when stackrun has deployed the stack, so that its state must exist.
	Deployed bool `json:"deployed,omitempty"`
	// Managed is false when any resources in the state are someone else's work.
	Managed bool `json:"managed,omitempty"`
	// Formerly is the <project>/<stack> under which it was deployed, if that is another.
	Formerly string `json:"formerly,omitempty"`
	// Rotated is true if it was last deployed with a secret's value that is not among the job's.
	Rotated bool `json:"rotated,omitempty"`
	// Left is the digest of the state as stackrun last left it, if that is known. Outside is true
	// if an earlier run has found another, and no up has succeeded since.
	Left    string `json:"left,omitempty"`
	Outside bool   `json:"outside,omitempty"`
	// AsDeployed is true if the last write of resources was a whole deploy of this very revision.
	AsDeployed bool `json:"asDeployed,omitempty"`
	// Inventoried is the digest of the state of which stackrun has an inventory.
	Inventoried string `json:"inventoried,omitempty"`
	// Applied is what the run has changed before this attempt.
	Applied lifecycle.Applied `json:"applied,omitzero"`
}

// Consent says when a job's plan needs approval, and which plan has it.
type Consent struct {
	Rule config.Approval `json:"rule,omitzero"`
	// Demands says why the rule is stricter than the settings, if it is.
	Demands string `json:"demands,omitempty"`
	// Approved is the digest of the plan that people agreed to, if they did, and
	// SavedPlan the attempt that stored it.
	Approved  string `json:"approved,omitempty"`
	SavedPlan string `json:"savedPlan,omitempty"`
	// Basis changes with whatever a plan rests on besides the commit and the state.
	Basis string `json:"basis,omitempty"`
}

// Policing is the policy that a job's plan has to meet, and where its packs are.
type Policing struct {
	Policy config.Policy `json:"policy,omitzero"`
	// PolicyCommit has the repository's own packs. Empty means its default branch.
	PolicyCommit string                  `json:"policyCommit,omitempty"`
	PackRemotes  map[string]forge.Remote `json:"packRemotes,omitempty"`
}

// DriftRules are for a job that looks for drift, or reverts it.
type DriftRules struct {
	DriftIgnore []string `json:"driftIgnore,omitempty"`
	// ExpectedDigest is the digest that the state has to have for a revert to go on.
	ExpectedDigest string `json:"unmoved,omitempty"`
}

// Leftovers are what earlier writers may have left behind, as [lifecycle.Recovery] has it,
// and the repair that a person has asked for.
type Leftovers struct {
	Writers     []lifecycle.Writer `json:"writers,omitempty"`
	Suspects    []lifecycle.Create `json:"suspects,omitempty"`
	Interrupted []lifecycle.Create `json:"interrupted,omitempty"`
	Repair      lifecycle.Repair   `json:"repair,omitzero"`
}

// Pacing is how a runner keeps in touch.
type Pacing struct {
	Heartbeat time.Duration `json:"heartbeat"`
	// KeepWarm is how long the task may wait for another attempt.
	KeepWarm time.Duration `json:"keepWarm,omitempty"`
}
