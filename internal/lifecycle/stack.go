package lifecycle

import (
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// Stack is what stackrun knows about one Pulumi stack.
type Stack struct {
	Name       string `json:"name"`
	Repository string `json:"repository"`
	// Observation numbers the latest reading of the repository that it has heard.
	Observation int64 `json:"observation"`
	// Settings are the last good ones. They stay in force while stackrun.yaml is broken.
	Settings config.Stack `json:"settings"`
	// Hold is set while Git gives the stack nothing to deploy.
	Hold     *Hold    `json:"hold,omitempty"`
	Decision Decision `json:"decision"`
	// HighestTag is the best tag last seen. TagDeleted is true when it is the
	// best only because a better one was deleted.
	HighestTag string `json:"highestTag,omitempty"`
	TagDeleted bool   `json:"tagDeleted,omitempty"`

	Reads

	// Desired is what Git asks for, Attempted the last up or destroy to end, and
	// Deployed the last up to succeed.
	Desired   *Revision `json:"desired,omitempty"`
	Attempted *Outcome  `json:"attempted,omitempty"`
	Deployed  *Outcome  `json:"deployed,omitempty"`
	// Dirty is true from the moment an up or destroy may have changed something
	// until one succeeds.
	Dirty bool `json:"dirty,omitempty"`
	// Managed identifies the Pulumi state that an up of stackrun's has written.
	// Resources in any other state were made by someone else.
	Managed string `json:"managed,omitempty"`
	// Outputs names the last attempt that may have changed the outputs. If it did not
	// store them, they are not known.
	Outputs string `json:"outputs,omitempty"`
	// Equals are the later commits that have the same files as those of its last runs.
	Equals []Equal `json:"equals,omitempty"`

	// Writers are the Pulumi processes that may have left a lock, and Suspects the
	// creates that were last seen in flight. The next writer looks into both.
	Writers  []Writer `json:"writers,omitempty"`
	Suspects []Create `json:"suspects,omitempty"`
	// Unchecked names a crashed run after which no writer has looked yet.
	Unchecked string `json:"unchecked,omitempty"`
	// Interrupted are the creates that only a person can settle.
	Interrupted []Create `json:"interrupted,omitempty"`

	// Slot names the one run that may write.
	Slot string `json:"slot,omitempty"`
	// Writes counts the attempts that began writing, so that a preview can tell
	// that it overlapped one.
	Writes int64 `json:"writes,omitempty"`
	// Open names the runs that have not ended, oldest first.
	Open []string `json:"open,omitempty"`
	// Warm are the tasks that have outlasted their attempts.
	Warm []WarmTask `json:"warm,omitempty"`

	Pause *Pause `json:"pause,omitempty"`
	Pin   *Pin   `json:"pin,omitempty"`
	// Behind is true when a pin has kept something from being deployed.
	Behind bool `json:"behind,omitempty"`

	// Deploying names an open up or destroy, OutputsDigest identifies the outputs, and
	// Proven lists the code that has succeeded, oldest first. Other stacks read them.
	Deploying     string   `json:"deploying,omitempty"`
	OutputsDigest string   `json:"outputsDigest,omitempty"`
	Proven        []string `json:"proven,omitempty"`
	// Seen holds the OutputsDigest of each upstream. Inputs counts their changes, of
	// which the last was ChangedInput's, and InputsTried those that have had an up.
	Seen         map[string]string `json:"seen,omitempty"`
	Inputs       int64             `json:"inputs,omitempty"`
	InputsTried  int64             `json:"inputsTried,omitempty"`
	ChangedInput string            `json:"changedInput,omitempty"`
	// References are the stacks that its state refers to, and Warnings its last deploy's.
	References []string `json:"references,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`

	Timers []Timer `json:"timers,omitempty"`
	// Triggers are the IDs of the last events that started runs.
	Triggers []string `json:"triggers,omitempty"`
	Drift    *Drifted `json:"drift,omitempty"`
	// CacheKeys holds, by kind, the entries of the cache that it last deployed with.
	CacheKeys map[string]string `json:"cacheKeys,omitempty"`
	// Digest identifies the state as stackrun left it, if that is known. Outside is
	// true from finding another until an up succeeds.
	Digest  string `json:"digest,omitempty"`
	Outside bool   `json:"outside,omitempty"`

	// LastUp is when the TTL began.
	LastUp   time.Time `json:"lastUp,omitzero"`
	Teardown Teardown  `json:"teardown,omitzero"`
	// Gone is true once a removed stack has nothing left. It is then listed nowhere.
	Gone bool `json:"gone,omitempty"`
	// Formerly is the stack that this one seemed to be a renaming of when it appeared.
	Formerly string `json:"formerly,omitempty"`
	// Pull names the request that a review stack, or a record of previews, belongs to.
	Pull string `json:"pull,omitempty"`
}

// HoldKind is why Git gives a stack nothing to deploy.
type HoldKind string

// The kinds of hold.
const (
	// NoRef: the stack's branch or tag does not exist.
	NoRef HoldKind = "no_ref"
	// Broken: its commit has no usable project, or its profile refuses it.
	Broken HoldKind = "broken"
	// Removed: a good stackrun.yaml no longer lists it, or its request is done with it.
	Removed HoldKind = "removed"
)

// Hold says why a stack has nothing to deploy.
type Hold struct {
	Kind   HoldKind `json:"kind"`
	Reason string   `json:"reason"`
	// Renamed is true for a removed stack whose resources live on under another name.
	// Shared is true if even its state does.
	Renamed bool `json:"renamed,omitempty"`
	Shared  bool `json:"shared,omitempty"`
}

// Decision says why the last push did or did not run a stack.
type Decision struct {
	At     time.Time `json:"at"`
	Commit string    `json:"commit,omitempty"`
	Reason string    `json:"reason"`
	// Run is the run that deploys the commit, if one does.
	Run string `json:"run,omitempty"`
	// Observation numbers the reading that led to it, if one did.
	Observation int64 `json:"observation,omitempty"`
}

// Outcome is how an up or destroy ended.
type Outcome struct {
	Run         string                `json:"run"`
	Operation   Operation             `json:"operation"`
	State       RunState              `json:"state"`
	Error       string                `json:"error,omitempty"`
	Commit      string                `json:"commit"`
	Fingerprint selection.Fingerprint `json:"fingerprint"`
	At          time.Time             `json:"at"`
	Inputs      int64                 `json:"inputs,omitempty"`
}

// Health sums a stack up in a word.
type Health string

// The healths of a stack.
const (
	HealthNew     Health = "new"
	HealthOK      Health = "ok"
	HealthFailed  Health = "failed"
	HealthDrifted Health = "drifted"
	// HealthPaused: a person has paused the stack, or rolled it back.
	HealthPaused Health = "paused"
	// HealthNeedsAttention: resources may exist that the state does not know.
	HealthNeedsAttention Health = "needs_attention"
)

// Health is failed while a person has something to fix, ok when the stack is
// deployed, and new before that or after a destroy.
func (s Stack) Health() Health {
	switch {
	case len(s.Interrupted) > 0:
		return HealthNeedsAttention
	case s.Pause != nil, s.Pin != nil && s.failure() == nil:
		return HealthPaused
	case s.Held(Broken), s.failure() != nil:
		return HealthFailed
	case s.Drift != nil:
		return HealthDrifted
	case s.Deployed != nil:
		return HealthOK
	default:
		return HealthNew
	}
}

// Held reports whether the stack has a hold of the given kind.
func (s Stack) Held(kind HoldKind) bool { return s.Hold != nil && s.Hold.Kind == kind }

// failure returns the last up or destroy if it did not succeed.
func (s Stack) failure() *Outcome {
	if s.Attempted != nil && s.Attempted.State != Succeeded {
		return s.Attempted
	}
	return nil
}

// lastRun returns the ID of the last up or destroy to end, or "".
func (s Stack) lastRun() string {
	if s.Attempted == nil {
		return ""
	}
	return s.Attempted.Run
}
