package lifecycle

import (
	"time"

	"github.com/stackrun/stackrun/internal/selection"
)

// Observed is what the readings of its repository have told a stack.
type Observed struct {
	// Observation numbers the latest reading that it has heard.
	Observation int64 `json:"observation"`
	// Hold is set while Git gives the stack nothing to deploy.
	Hold     *Hold    `json:"hold,omitempty"`
	Decision Decision `json:"decision"`
	// HighestTag is the best tag last seen. TagDeleted is true when it is the
	// best only because a better one was deleted.
	HighestTag string `json:"highestTag,omitempty"`
	TagDeleted bool   `json:"tagDeleted,omitempty"`
	// Origins are the commits that its last artifacts name, the newest at the end.
	Origins []Built `json:"origins,omitempty"`
	// Relistings are the last commits that have changed its entry and not its code, the newest at the end.
	Relistings []Relisting `json:"relistings,omitempty"`
}

// Held reports whether the stack has a hold of the given kind.
func (o Observed) Held(kind HoldKind) bool { return o.Hold != nil && o.Hold.Kind == kind }

// followTag reports whether a tag is an older one that is the highest only because a newer
// one was deleted. Tags can be compared only while the stack follows the same source.
func (o *Observed) followTag(tag string, sameSource bool) bool {
	if tag != "" && o.HighestTag != "" && sameSource {
		order := selection.CompareTags(tag, o.HighestTag)
		o.TagDeleted = order < 0 || (order == 0 && o.TagDeleted)
	} else {
		o.TagDeleted = false
	}
	o.HighestTag = tag
	return o.TagDeleted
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
	// Via is the commit whose change to the stack's entry led to it, if that is not Commit.
	Via string `json:"via,omitempty"`
}

// Obstacle is why a stack is not as Git asks, though no run is on its way. Each [HoldKind] is one.
type Obstacle string

// The other obstacles.
const (
	ObstaclePin     Obstacle = "pinned"
	ObstacleFailure Obstacle = "failed"
)

// Obstacle returns the stack's, or "".
func (s Stack) Obstacle() Obstacle {
	switch {
	case s.Hold != nil:
		return Obstacle(s.Hold.Kind)
	case s.Pin != nil:
		return ObstaclePin
	case s.failure() != nil && s.Deploying == "":
		return ObstacleFailure
	default:
		return ""
	}
}
