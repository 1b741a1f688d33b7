package lifecycle

import (
	"slices"

	"github.com/stackrun/stackrun/internal/selection"
)

// maxRechecks bounds the runs that wait for a reading, which a hold can put off.
const maxRechecks = 20

// Reads is what a stack is known to use of its repository, beyond what it watches.
//
// Its paths are part of each fingerprint, so a change to them begins a new edition. The
// next reading takes the stored fingerprints again under that, and only then compares.
type Reads struct {
	Learned []Learned `json:"learned,omitempty"`
	// Unrecorded says why the last run could not record what it read. Blind is true from
	// a run that lost part of its record until an up succeeds with all of it. Meanwhile
	// the stack watches the whole repository.
	Unrecorded string `json:"unrecorded,omitempty"`
	Blind      bool   `json:"blind,omitempty"`
	// Editions counts the changes to the paths. Those of an edition before Oldest can no
	// longer be told from Learned.
	Editions int `json:"editions,omitempty"`
	Oldest   int `json:"oldestEdition,omitempty"`
	// Rechecks are the runs whose fingerprints may leave out something that they read.
	Rechecks []Recheck `json:"rechecks,omitempty"`
	// Reread is set by an event that adds one, or has a question for Git. It asks for a reading in the same commit.
	Reread bool `json:"-"`
	// Excused is the up that was waiting to be promoted when stackrun was upgraded to have editions.
	Excused string `json:"excused,omitempty"`
	// PassedOver says which tags match the stack's pattern and are not deployed.
	PassedOver string `json:"passedOver,omitempty"`
}

// Learned is a path that a run has read.
type Learned struct {
	Path selection.Path `json:"path"`
	// Run read it first, which began the edition Since.
	Run   string `json:"run"`
	Since int    `json:"since"`
	// Absent is true while the stack's head has no such path. It is kept until its place
	// is needed, since putting the file back may be what mends the stack.
	Absent bool `json:"absent,omitempty"`
}

// Recheck is a run whose fingerprint has to be taken again at its commit.
type Recheck struct {
	Run         string                `json:"run"`
	Up          bool                  `json:"up,omitempty"`
	Commit      string                `json:"commit"`
	Fingerprint selection.Fingerprint `json:"fingerprint"`
	// Code is set if the run has proven it.
	Code string `json:"code,omitempty"`
}

// Opened is what a result says that its attempt read of the repository.
type Opened struct {
	Read []selection.Path `json:"read,omitempty" maxItems:"320" doc:"What was read beyond the paths that the job named."`
	// Recording is empty if the attempt did not get as far as recording.
	Recording Recording `json:"recording,omitempty" enum:"whole,broken,unsupported"`
	Unread    string    `json:"recordingError,omitempty" maxLength:"500" doc:"Why the recording is not whole."`
}

// Recording is how well an attempt could see what was read.
type Recording string

// The kinds of recording.
const (
	RecordingWhole  Recording = "whole"
	RecordingBroken Recording = "broken"
	// RecordingUnsupported: the runner's operating system does not tell.
	RecordingUnsupported Recording = "unsupported"
)

// Edition numbers the present set of paths, from 1.
func (r Reads) Edition() int { return r.Editions + 1 }

// Paths returns the learned paths that the stack watches.
func (r Reads) Paths() []selection.Path { return r.PathsOf(r.Edition()) }

// PathsOf returns those of an edition, which is not before Oldest.
func (r Reads) PathsOf(edition int) []selection.Path {
	if r.Blind {
		return []selection.Path{selection.Everything}
	}
	return r.LearnedBy(edition)
}

// LearnedBy returns the paths that runs had reported by an edition.
func (r Reads) LearnedBy(edition int) (paths []selection.Path) {
	for _, learned := range r.Learned {
		if learned.Since <= edition {
			paths = append(paths, learned.Path)
		}
	}
	return paths
}

// noteOpened learns from a run of the program, however it ended. A reading then finds out
// whether the head still has what the run read.
func (s *State) noteOpened(r *Run, result Result) {
	stack := &s.Stack
	if r.Revision.Merge != nil || !r.Kind().RunsProgram {
		return
	}
	if result.Recording != "" {
		stack.Unrecorded = Clip(result.Unread, maxEventText)
	}
	deployed := r.Operation == Up && result.Verdict == VerdictSucceeded
	blind := result.Recording == RecordingBroken || (stack.Blind && (result.Recording == "" || !deployed))
	grown, lost := stack.learn(r.ID, result.Read)
	changed := grown || blind != stack.Blind
	if changed {
		stack.Editions++
		// Commits that were alike need not be so in the new paths.
		stack.Equals = nil
		if lost || blind != stack.Blind {
			stack.Oldest = stack.Edition()
		}
		stack.doubt(r.Revision)
	}
	stack.Blind = blind
	if changed || (r.Operation == Up && r.Revision.Edition != stack.Edition()) {
		stack.Rechecks = slices.DeleteFunc(stack.Rechecks, func(c Recheck) bool { return c.Run == r.ID })
		stack.Rechecks = append(stack.Rechecks, Recheck{Run: r.ID, Up: r.Operation == Up, Commit: r.Revision.Commit, Fingerprint: r.Revision.Fingerprint})
		stack.Rechecks, stack.Reread = stack.Rechecks[max(0, len(stack.Rechecks)-maxRechecks):], true
	}
}

// learn adds paths for the next edition. lost is true if any made way for them.
func (r *Reads) learn(run string, read []selection.Path) (grown, lost bool) {
	known, before := selection.Paths{}, map[selection.Path]Learned{}
	for _, learned := range r.Learned {
		known[learned.Path], before[learned.Path] = true, learned
	}
	fresh := slices.DeleteFunc(slices.Clone(read), func(p selection.Path) bool { return !p.Valid() || known.Covers(p) })
	if len(fresh) == 0 {
		return false, false
	}
	all := slices.Concat(r.LearnedBy(r.Edition()), fresh)
	if !selection.Fit(all) {
		all = slices.DeleteFunc(all, func(p selection.Path) bool { return before[p].Absent })
	}
	var next []Learned
	for _, p := range selection.Collapse(all) {
		learned, had := before[p]
		if !had {
			learned = Learned{Path: p, Run: run, Since: r.Edition() + 1}
		}
		delete(before, p)
		next = append(next, learned)
	}
	r.Learned = next
	return true, len(before) > 0
}
