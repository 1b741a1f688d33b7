package protocol

import (
	"time"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Found is the answer to a search for resources. It counts only the stacks that the caller can see.
type Found struct {
	Resources []Resource `json:"resources" doc:"Those that the search names exactly come first."`
	Total     int        `json:"total" doc:"How many match, listed or not."`
	Stacks    int        `json:"stacks" doc:"How many stacks were searched."`
	Lacking   []string   `json:"lacking,omitempty" doc:"The stacks whose inventory is missing or behind, until a backfill."`
	Partial   []string   `json:"partial,omitempty" doc:"The stacks whose tags are left out until their next deploy."`
}

// Resource is one that a stack's state holds.
type Resource struct {
	Stack     string            `json:"stack"`
	URN       string            `json:"urn"`
	Name      string            `json:"name" doc:"The one that the program gave it."`
	Type      string            `json:"type"`
	ID        string            `json:"id,omitempty"`
	CloudName string            `json:"cloudName,omitempty"`
	ARN       string            `json:"arn,omitempty"`
	Tags      map[string]string `json:"tags,omitempty" doc:"Its tags or labels."`
	Component bool              `json:"component,omitempty" doc:"True if it only groups others."`
	Read      bool              `json:"read,omitempty" doc:"True if the stack only looks it up, and does not manage it."`
	Changed   *Deed             `json:"changed,omitempty" doc:"The last run to change it, if that is known."`
	Outside   *time.Time        `json:"outside,omitempty" doc:"When it was last changed, if no run of this stack was at work then."`
	Rivals    []Rival           `json:"alsoManagedBy,omitempty" doc:"The other stacks that manage the same thing, up to ten."`
}

// Rival is another stack's resource for the same thing in the cloud.
type Rival struct {
	Stack string `json:"stack"`
	URN   string `json:"urn"`
}

// Deed is a run that changed a resource or found it changed, with those who answer for it.
type Deed struct {
	Run        string              `json:"run"`
	Operation  lifecycle.Operation `json:"operation"`
	Purpose    lifecycle.Purpose   `json:"purpose,omitempty"`
	State      lifecycle.RunState  `json:"state"`
	At         time.Time           `json:"at"`
	Repository string              `json:"repository"`
	Commit     string              `json:"commit"`
	Subject    string              `json:"subject,omitempty" doc:"The commit's first line."`
	Author     string              `json:"author,omitempty" doc:"The commit's author, as the commit claims."`
	By         string              `json:"by,omitempty" doc:"Who started the run, if a person did."`
	Approvers  []string            `json:"approvers,omitempty" doc:"Who approved its plan, if that needed it."`
}

// ResourceHistory is a page of what has happened to a resource.
type ResourceHistory struct {
	Resource *Resource        `json:"resource,omitempty" doc:"The resource, unless it has left the stack."`
	Changes  []ResourceChange `json:"changes" doc:"The newest first."`
	Next     string           `json:"next,omitempty" doc:"Given as before, it asks for older changes. A page that is not the last may be empty."`
	Expired  *time.Time       `json:"expired,omitempty" doc:"The time of the newest run whose diff has expired. Nothing from then or earlier can be listed."`
}

// ResourceChange is what one run did to a resource, or found.
type ResourceChange struct {
	Deed
	Change change.Resource `json:"change"`
	More   int             `json:"more,omitempty" doc:"How many properties are left out for their size. The run has all."`
	Drift  bool            `json:"drift,omitempty" doc:"True if the run did not make the change, but found it in the cloud."`
	Checks int             `json:"checks,omitempty" doc:"How many runs in a row found this drift. The run is the first of them."`
	Seen   *time.Time      `json:"seen,omitempty" doc:"When the last of them did, if there were several."`
}

// NewBackfill asks for the inventories that are lacking.
type NewBackfill struct {
	Stacks string `json:"stacks,omitempty" maxLength:"300" doc:"A stack or a pattern. The default is all that the caller may operate."`
	After  string `json:"after,omitempty" maxLength:"300" doc:"The next of the answer before."`
}

// Backfill is the answer to that.
type Backfill struct {
	Runs    []Run    `json:"runs" doc:"Those that are to take the inventories."`
	Refused []string `json:"refused,omitempty" doc:"Why a stack has got none."`
	Next    string   `json:"next,omitempty" doc:"Given as after, it asks for the same of the remaining stacks."`
}
