package protocol

import (
	"time"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Comparison is how two stacks differ. A part that is not known of both is missing, and a note says why.
type Comparison struct {
	First     ComparedStack      `json:"first"`
	Second    ComparedStack      `json:"second"`
	Commits   compare.Gap        `json:"commits" doc:"How far the second is behind the first."`
	Config    *compare.Values    `json:"config,omitempty"`
	Providers *compare.Values    `json:"providers,omitempty"`
	Resources *ComparedResources `json:"resources,omitempty"`
	Notes     []string           `json:"notes,omitempty" doc:"What could not be compared, or may be out of date."`
}

// ComparedStack is one side of a [Comparison].
type ComparedStack struct {
	Name       string           `json:"name"`
	State      lifecycle.Health `json:"state"`
	States     []string         `json:"states" doc:"Every state that it is in, the most pressing first."`
	Repository string           `json:"repository"`
	Commit     string           `json:"commit,omitempty" doc:"The commit last deployed."`
	Deployed   time.Time        `json:"deployed,omitzero" required:"false"`
	DeployedBy string           `json:"deployedBy,omitempty" doc:"The run that deployed it."`
	Version    string           `json:"version" doc:"It changes with what is stored of the stack's resources. Pages belong together while it does not."`
}

// ComparedResources is a page of the resources of a [Comparison].
type ComparedResources struct {
	Tally   compare.Tally      `json:"tally" doc:"It counts all, whatever is searched for."`
	Listed  []compare.Resource `json:"listed"`
	Page    int                `json:"page" doc:"The one that was asked for, or else the last."`
	Pages   int                `json:"pages"`
	Skipped int                `json:"skipped" doc:"How many resources are on earlier pages."`
	Total   int                `json:"total" doc:"How many are on all pages."`
}
