package lifecycle

import "github.com/stackrun/stackrun/internal/config"

// Stack is what stackrun knows about one Pulumi stack. Each part is declared beside the
// code that changes it.
//
// The parts are embedded so that the stored JSON is flat. Giving one a field's name would
// nest it, and what was stored would be dropped without an error.
type Stack struct {
	// Name is that of the record; see [RecordID].
	Name       string `json:"name"`
	Repository string `json:"repository"`
	// Pull names the request that a review stack, or a record of previews, belongs to.
	Pull string `json:"pull,omitempty"`
	// Settings are the last good ones. They stay in force while stackrun.yaml is broken.
	Settings config.Stack `json:"settings"`
	// CacheKeys holds, by kind, the entries of the cache that it last deployed with.
	CacheKeys map[string]string `json:"cacheKeys,omitempty"`
	Inventory Stocktaking       `json:"inventory,omitzero"`

	Observed
	Reads
	Deployment
	Release
	Work
	Recovery
	Overrides
	Published
	Upstreams
	Scheduling
	DriftWatch
	Lifespan
}

// Work is what is going on in a stack.
type Work struct {
	// Slot names the one run that may write.
	Slot string `json:"slot,omitempty"`
	// Writes counts the attempts that began writing, so that a preview can tell
	// that it overlapped one.
	Writes int64 `json:"writes,omitempty"`
	// Open names the runs that have not ended, oldest first.
	Open []string `json:"open,omitempty"`
	// Asking is true while one of them, or a pin, waits for a reading to answer it.
	Asking bool `json:"asking,omitempty"`
	// Warm are the tasks that have outlasted their attempts.
	Warm []WarmTask `json:"warm,omitempty"`
}

// Health sums a stack up in a word.
type Health string

// The healths of a stack.
const (
	HealthNew     Health = "new"
	HealthOK      Health = "ok"
	HealthFailed  Health = "failed"
	HealthDrifted Health = "drifted"
	// HealthPaused: a person has paused the stack, or pinned it.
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
