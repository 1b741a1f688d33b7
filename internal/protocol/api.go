package protocol

import (
	"time"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Stack is a stack in a list.
type Stack struct {
	Name         string            `json:"name"`
	State        lifecycle.Health  `json:"state"`
	States       []string          `json:"states,omitempty" doc:"Every state that it is in, the most pressing first. Only lists and explanations have them."`
	HeldBy       string            `json:"heldBy,omitempty" doc:"The stack that cannot go on by itself, and for which its run waits, directly or not. Only the list of all stacks has it."`
	Commit       string            `json:"commit" doc:"The commit last deployed; empty if there is none."`
	Repository   string            `json:"repository"`
	Dir          string            `json:"dir"`
	Follows      string            `json:"follows" doc:"The branch, tag pattern or commit."`
	Profile      string            `json:"profile"`
	OpenRuns     []string          `json:"openRuns"`
	Removed      bool              `json:"removed" doc:"True when stackrun.yaml no longer lists the stack."`
	Interrupted  []Interrupted     `json:"interrupted,omitempty" doc:"The creates that have to be settled before it can run."`
	DependsOn    []string          `json:"dependsOn,omitempty"`
	PromoteFrom  string            `json:"promoteFrom,omitempty"`
	Paused       bool              `json:"paused,omitempty"`
	Pinned       bool              `json:"pinned,omitempty" doc:"True while a rollback or a hotfix keeps it from following Git."`
	Pin          *Pin              `json:"pin,omitempty"`
	Frozen       *lifecycle.Freeze `json:"frozen,omitempty" doc:"The freeze that will hold it the longest."`
	Inputs       []Input           `json:"inputs,omitempty"`
	StaleSecrets []string          `json:"staleSecrets,omitempty" doc:"The secrets that have changed since it was deployed. Only lists and explanations have them."`
	Unchecked    bool              `json:"secretsUnchecked,omitempty" doc:"True if its secrets could not all be read, so that more of them may have changed."`
	Deploys      []Run             `json:"deploys,omitempty" doc:"Its open deploys. Only the answers to putting and lifting a hold have them."`
	Pull         string            `json:"pull,omitempty" doc:"The request whose review stack it is."`
	Expires      *time.Time        `json:"expires,omitempty" doc:"When its TTL ends."`
	Deployed     *time.Time        `json:"deployed,omitempty" doc:"When commit was deployed."`
	DeployedBy   string            `json:"deployedBy,omitempty" doc:"The run that deployed it."`
	Need         *Need             `json:"need,omitempty" doc:"What it waits for a person to do. Only lists and explanations have it."`
	Needs        []Need            `json:"needs,omitempty" doc:"All that it waits for a person to do, of which need is the first."`
	Destroyed    bool              `json:"destroyed,omitempty" doc:"True if its last deploy was a destroy that succeeded."`
	Current      *Run              `json:"current,omitempty" doc:"The open run that is at work, else the oldest. Likewise."`
}

// NeedKind is something that only a person can do for a stack.
type NeedKind string

// The needs.
const (
	NeedRecovery    NeedKind = "recovery"
	NeedApproval    NeedKind = "approval"
	NeedFix         NeedKind = "fix"
	NeedReconciling NeedKind = "reconciling"
	NeedResuming    NeedKind = "resuming"
)

// Needs lists them from the most pressing.
var Needs = []NeedKind{NeedRecovery, NeedApproval, NeedFix, NeedReconciling, NeedResuming}

// Pinned is the state of a need to unpin.
const Pinned = "pinned"

// Need is why a stack waits for a person.
type Need struct {
	Kind  NeedKind `json:"kind" enum:"recovery,approval,fix,reconciling,resuming"`
	State string   `json:"state" doc:"The word for it, such as failed, rejected, drifted, paused or pinned."`
	Text  string   `json:"text"`
	Run   string   `json:"run,omitempty" doc:"The run to look at."`
}

// Drift is how a stack's resources differ from its state.
type Drift struct {
	Run      string    `json:"run" doc:"The last that found it."`
	Since    time.Time `json:"since"`
	Places   int       `json:"places"`
	HeldBack string    `json:"heldBack,omitempty" doc:"Why it is not reverted."`
}

// Schedule is an operation that a stack runs by the clock.
type Schedule struct {
	Operation string    `json:"operation"`
	Cron      string    `json:"cron"`
	Zone      string    `json:"zone"`
	Next      time.Time `json:"next"`
	Last      string    `json:"last,omitempty" doc:"What came of it the last time."`
}

// Interrupted is a create that began and may or may not have made a resource.
type Interrupted struct {
	URN     string `json:"urn"`
	ID      string `json:"id,omitempty" doc:"The resource's ID, if a crashed run's journal has it and the state does not."`
	Decided bool   `json:"decided" doc:"True once someone has said which; all are settled together."`
}

// Recovery says what became of interrupted creates.
type Recovery struct {
	Stack  string            `json:"stack" minLength:"1" maxLength:"300"`
	Import map[string]string `json:"import,omitempty" doc:"The IDs of those that exist, by URN."`
	Forget []string          `json:"forget,omitempty" doc:"The URNs of those that do not."`
}

// Recovered is the answer to a [Recovery].
type Recovered struct {
	Stack Stack `json:"stack"`
	Run   *Run  `json:"run,omitempty" doc:"The run that mends the state, once every create is decided."`
}

// Restoration asks for a state to be put back.
type Restoration struct {
	Stack string `json:"stack" minLength:"1" maxLength:"300"`
	Run   string `json:"run,omitempty" maxLength:"100" doc:"The run to go back to before. The default is the last that wrote."`
}

// Run is a run in a list.
type Run struct {
	ID         string                `json:"id"`
	Stack      string                `json:"stack"`
	Operation  lifecycle.Operation   `json:"operation"`
	State      lifecycle.RunState    `json:"state"`
	Commit     string                `json:"commit"`
	Error      string                `json:"error"`
	Changes    change.Counts         `json:"changes"`
	Repository string                `json:"repository"`
	Reason     string                `json:"reason" doc:"Why the run exists."`
	Waiting    string                `json:"waiting,omitempty" doc:"Why it has not begun."`
	WaitingFor string                `json:"waitingFor,omitempty" doc:"The stack that it waits for."`
	Blocked    bool                  `json:"blocked,omitempty" doc:"True while it waits for a person or a date, as for a stack that has failed."`
	Created    time.Time             `json:"created"`
	Ended      *time.Time            `json:"ended,omitempty"`
	By         string                `json:"by,omitempty" doc:"Who started it, if a person did."`
	Purpose    lifecycle.Purpose     `json:"purpose,omitempty" enum:"scheduled,rollback,hotfix,rotation,revert,expiry,removal,session"`
	Pull       string                `json:"pull,omitempty" doc:"The request, or the merge queue's branch, whose code it runs."`
	Emergency  string                `json:"emergency,omitempty" doc:"The reason given, if it is one."`
	Plan       int                   `json:"plan,omitempty" doc:"The number of the last plan that needed approval."`
	Warnings   []string              `json:"warnings,omitempty"`
	Ref        string                `json:"ref,omitempty" doc:"The branch or tag that led to the commit."`
	Subject    string                `json:"subject,omitempty" doc:"The commit's first line. It is as Git has it until a runner of the stack has checked the commit out and masked secrets in it."`
	Author     string                `json:"author,omitempty" doc:"The commit's author, as the commit claims."`
	Rev        string                `json:"rev,omitempty" doc:"What a hotfix was asked to deploy. Its commit is empty until that has been found."`
	Inputs     map[string]string     `json:"inputs,omitempty" doc:"The values of the stack's inputs that it runs with."`
	Unpromoted *lifecycle.Unpromoted `json:"unpromoted,omitempty" doc:"What it carries that has not succeeded on the stack in promoteFrom."`
}

// Action is something that a person can do to a run. Each is the last part of its route.
type Action string

// The actions.
const (
	Approve Action = "approve"
	Reject  Action = "reject"
	Cancel  Action = "cancel"
	Rerun   Action = "rerun"
	// Override releases a plan that too few people can approve.
	Override Action = "override"
	// Revert undoes the drift that a check has found. Its route is the stack's.
	Revert Action = "revert"
)

// Repeat is the answer to a [Rerun].
type Repeat struct {
	Run *Run `json:"run,omitempty" doc:"It is missing for a pull request's preview, which is queued once the request has been read again."`
}

// RunDetail is a run with its timeline and diff.
type RunDetail struct {
	Run
	Events       []lifecycle.Event   `json:"events"`
	Diff         *change.Diff        `json:"diff,omitempty"`
	Unknowns     []string            `json:"unknowns,omitempty" doc:"The values that the plan cannot know, and so does not bind."`
	Approvals    []lifecycle.Request `json:"approvals,omitempty" doc:"Those of its last plan."`
	Secrets      map[string]string   `json:"secrets,omitempty" doc:"The version of each secret that it was given."`
	Wrote        bool                `json:"wrote,omitempty" doc:"True once it may have changed resources or the state."`
	RetriedBy    string              `json:"retriedBy,omitempty" doc:"The run that tries again after this one crashed."`
	SupersededBy string              `json:"supersededBy,omitempty" doc:"The run that took its place."`
	Applied      bool                `json:"applied,omitempty" doc:"True when changes and diff are all that its attempts, and the crashed runs that it retries, have changed."`
	Options      config.RunOptions   `json:"options,omitzero" required:"false" doc:"Those that it was started with."`
	InForce      config.Options      `json:"optionsInForce,omitzero" required:"false" doc:"Those, with the ones that it takes from its stack."`
	Phases       []Timing            `json:"phases,omitempty" doc:"Where its time went."`
	Gate         lifecycle.Gate      `json:"gate,omitempty" doc:"The kind of thing that it waits for."`
	Asks         string              `json:"asks,omitempty" doc:"Why its last plan needed approval."`
	Lacks        string              `json:"lacks,omitempty" doc:"The approvals that are still needed after the first."`
	Deadlock     string              `json:"deadlock,omitempty" doc:"Why too few people can approve its plan, if that is so."`
	Override     *lifecycle.Override `json:"override,omitempty" doc:"An admin's release of its last plan."`
	Carry        *lifecycle.Carry    `json:"pullApprovals,omitempty" doc:"What has come of the approvals on the pull request that it deploys."`
	Actions      []Action            `json:"actions,omitempty" enum:"approve,reject,cancel,rerun,override,revert" doc:"What the caller can do now."`
	NewStack     bool                `json:"newStack,omitempty" doc:"True if it previews a stack that its pull request adds."`
	Unable       string              `json:"unable,omitempty" doc:"Why the caller cannot approve its plan, or revert the drift that it found, though their role would allow it."`
	Hold         string              `json:"hold,omitempty" doc:"For an approver, the pause or the freeze for which it would wait once its plan is approved."`
}

// NewOverride asks for a plan to be released without approvals that nobody can give.
type NewOverride struct {
	Reason string `json:"reason" minLength:"1" maxLength:"200" doc:"It goes into the audit trail."`
	Plan   int    `json:"plan,omitempty" minimum:"0" doc:"The plan that was read. If the run is waiting with another, it is refused."`
}

// Explanation says why the last push did or did not run a stack.
type Explanation struct {
	Stack Stack `json:"stack"`
	// Commit is the last one that the stack heard of.
	Commit    string     `json:"commit"`
	At        time.Time  `json:"at"`
	Reason    string     `json:"reason"`
	Run       *Run       `json:"run,omitempty" doc:"The run that deploys the commit, if one does."`
	Open      []Run      `json:"open" doc:"The runs that have not ended."`
	Notes     []string   `json:"notes" doc:"What else bears on it: pauses, drift, schedules, warnings."`
	Drift     *Drift     `json:"drift,omitempty"`
	Schedules []Schedule `json:"schedules,omitempty"`
	// Starts spares a page the buttons that would be refused.
	Starts []lifecycle.Operation `json:"starts,omitempty" doc:"Those of preview and drift that an operator could start now."`
	Watching
	// Repository carries what is wrong with stackrun.yaml or with reading Git.
	Repository Repository `json:"repository"`
}

// Repository is a repository that the installation serves.
type Repository struct {
	Name          string           `json:"name"`
	MovedTo       string           `json:"movedTo,omitempty" doc:"Its name on its host, if it has been renamed or transferred."`
	DefaultBranch string           `json:"defaultBranch"`
	Head          string           `json:"head"`
	Read          *time.Time       `json:"read,omitempty" doc:"When its refs were last read."`
	Problems      []config.Problem `json:"problems" doc:"Faults in its settings."`
	Error         string           `json:"error,omitempty" doc:"Why it cannot be read."`
}

// CommitStatus is a status that stackrun gave a commit.
type CommitStatus struct {
	Context     string           `json:"context"`
	State       lifecycle.Status `json:"state"`
	Description string           `json:"description"`
	Run         string           `json:"run,omitempty"`
	Pull        int              `json:"pull,omitempty" doc:"The request whose previews it sums up."`
	Posted      bool             `json:"posted" doc:"True once the Git host has it."`
	Error       string           `json:"error,omitempty" doc:"Why the Git host does not."`
}

// LogPage is the next part of a run's log.
type LogPage struct {
	Text string `json:"text"`
	// Cursor asks for what follows.
	Cursor  string `json:"cursor"`
	More    bool   `json:"more" doc:"True when more can be read at once."`
	Done    bool   `json:"done" doc:"True when nothing follows until a person acts."`
	Earlier string `json:"earlier,omitempty" doc:"Given as before, it asks for what precedes a page that was read backwards."`
	Skipped int64  `json:"skipped,omitempty" doc:"The bytes that precede such a page."`
}

// Activity lists what can still go on without a person or a later date.
type Activity struct {
	Pending []string `json:"pending"`
}

// NewRun asks for a run.
type NewRun struct {
	Stack     string              `json:"stack" minLength:"1" maxLength:"300"`
	Operation lifecycle.Operation `json:"operation" enum:"preview,up,refresh,destroy,drift,inventory"`
	Options   config.RunOptions   `json:"options,omitzero" required:"false" doc:"Each that is given wins over the stack's, even as 0 or false. One that the operation cannot honour is refused."`
	Emergency string              `json:"emergency,omitempty" maxLength:"1000" doc:"The reason why it may not wait."`
	Commit    string              `json:"commit,omitempty" maxLength:"255" doc:"Makes an up a hotfix of this branch, tag or SHA."`
	Set       map[string]string   `json:"set,omitempty" maxProperties:"10" doc:"Makes an up a hotfix of these inputs."`
}

// NewSession asks for a stack's slot.
type NewSession struct {
	Stack   string `json:"stack" minLength:"1" maxLength:"300"`
	Command string `json:"command" maxLength:"100" doc:"What is recorded of the Pulumi command."`
}

// SessionClaim asks whether a session's turn has come.
type SessionClaim struct {
	Nonce string `json:"nonce" minLength:"16" maxLength:"100"`
}

// Session is the answer. With a job, its holder goes on as the runner of the attempt.
type Session struct {
	Waiting string `json:"waiting,omitempty"`
	Attempt string `json:"attempt,omitempty"`
	Job     *Job   `json:"job,omitempty"`
}

// SharedPath returns the path of the page that shows a run's diff without a token.
func SharedPath(run, key string) string { return Prefix + "/shared/" + run + "/" + key }

// NewConnection asks for a repository's webhook to be created.
type NewConnection struct {
	Repository string `json:"repository" minLength:"1" maxLength:"300"`
	Token      string `json:"token,omitempty" doc:"A token that may manage the repository's webhooks. It is used once and not kept."`
	Recreated  bool   `json:"recreated,omitempty" doc:"Accept the repository that has the name now, in place of the one that stackrun has known by it."`
}

// Connection is a webhook that exists.
type Connection struct {
	Repository string `json:"repository"`
	URL        string `json:"url"`
}
