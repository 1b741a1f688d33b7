package protocol

import "github.com/stackrun/stackrun/internal/compare"

// Overview is a page of stacks, with counts of all that the caller can see and that the search finds.
type Overview struct {
	Counts       []FilterCount `json:"counts" doc:"One for each filter. The first is of all."`
	Active       bool          `json:"active,omitempty" doc:"True if a run of one of them is at work."`
	Stacks       []PlacedStack `json:"stacks"`
	Environments []string      `json:"environments,omitempty" doc:"Those that most of the page's stacks are in, in the order of promotion. Only the view by project has them."`
	Page         int           `json:"page" doc:"The one that was asked for, or else the last."`
	Pages        int           `json:"pages"`
	Skipped      int           `json:"skipped" doc:"How many stacks are on earlier pages."`
	Total        int           `json:"total" doc:"How many are on all pages."`
	Repositories []Repository  `json:"repositories"`
	Freezes      []Freeze      `json:"freezes"`
}

// FilterCount says how many stacks a filter takes.
type FilterCount struct {
	Filter    string `json:"filter"`
	Stacks    int    `json:"stacks"`
	Unchecked int    `json:"unchecked,omitempty" doc:"How many more it may take, whose secrets have not been read. To have more read, ask with show=stale again."`
}

// StaleFilter takes the stacks that have an old version of a secret.
const StaleFilter = "stale"

// PlacedStack is a stack with its place among projects and environments.
type PlacedStack struct {
	Stack
	Project     string       `json:"project"`
	Environment string       `json:"environment"`
	Tag         string       `json:"tag,omitempty" doc:"The tag that it follows, if that is at what it has deployed."`
	Gap         *compare.Gap `json:"gap,omitempty" doc:"How far it is behind. Only the view by project has it, and there without the commits themselves."`
}
