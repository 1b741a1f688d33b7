package protocol

import "github.com/stackrun/stackrun/internal/selection"

// Reads tells a runner what its stack is known to use of the repository.
type Reads struct {
	// Derived are the patterns that follow from the commit's manifests.
	Derived []string `json:"derived,omitempty"`
	// Learned is what its runs have read. Blind is true if they may have read more.
	Learned []selection.Path `json:"learned,omitempty"`
	Blind   bool             `json:"blind,omitempty"`
}

// Watching is the part of an [Explanation] that says which files make a stack run.
type Watching struct {
	Watched []Watched `json:"watched,omitempty" doc:"The paths whose changes run the stack."`
	Ignored []string  `json:"ignored,omitempty" doc:"The patterns of ignore, which win over those."`
}

// Origin is where a watched path came from.
type Origin string

// The origins.
const (
	FromProject  Origin = "project"
	FromWatch    Origin = "watch"
	FromManifest Origin = "manifest"
	FromRun      Origin = "run"
)

// Watched is a path whose changes run a stack.
type Watched struct {
	Path string `json:"path" doc:"A file, a pattern, or a folder with a final slash, of which only the names count."`
	From Origin `json:"from" enum:"project,watch,manifest,run"`
	Run  string `json:"run,omitempty" doc:"The run that first read it."`
}

// Why says where the path came from, in words.
func (w Watched) Why() string {
	switch {
	case w.From == FromProject:
		return "the project's own"
	case w.From == FromWatch:
		return "listed under watch"
	case w.From == FromManifest:
		return "named by a manifest"
	case selection.Path(w.Path).IsListing():
		return "listed by run " + w.Run
	default:
		return "read by run " + w.Run
	}
}
