package lifecycle

import (
	"fmt"
	"slices"
	"time"
)

// Timeline is what a run's page shows of its course.
type Timeline struct {
	Created time.Time    `json:"created"`
	Ended   time.Time    `json:"ended,omitzero"`
	Events  []Event      `json:"events"`
	Phases  []PhaseStart `json:"phases,omitempty"`
	// Commit is what the runner found the revision's commit to say.
	Commit CommitInfo `json:"commit,omitzero"`
}

// CommitInfo is a commit's first line and author.
type CommitInfo struct {
	Subject string `json:"subject" maxLength:"300"`
	Author  string `json:"author" maxLength:"200"`
}

// Event is a line of a run's timeline.
type Event struct {
	At   time.Time `json:"at"`
	Text string    `json:"text"`
}

// record adds an event to a run's timeline.
func (s *State) record(r *Run, format string, args ...any) {
	if len(r.Events) >= maxEvents {
		// How a run began and where it stands matter more than its middle.
		r.Events = slices.Delete(r.Events, maxEvents/4, maxEvents/4+1)
	}
	r.Events = append(r.Events, Event{s.Env.Now, Clip(fmt.Sprintf(format, args...), maxEventText)})
}

// Phase is what a run spends a stretch of its time on.
type Phase string

// The phases of a run that has no runner at work.
const (
	PhaseQueued   Phase = "queued"
	PhaseStarting Phase = "starting"
	PhaseApproval Phase = "approval"
)

// The phases that a runner reports.
const (
	PhaseCheckout Phase = "checkout"
	PhaseOpen     Phase = "open"
	PhaseInstall  Phase = "install"
	PhaseHooks    Phase = "hooks"
	PhasePlan     Phase = "plan"
	PhaseApply    Phase = "apply"
	PhaseFinish   Phase = "finish"
)

const maxPhases = 60

// PhaseStart is the beginning of a phase, which lasts until the next or the run's end.
type PhaseStart struct {
	Phase Phase     `json:"phase"`
	At    time.Time `json:"at"`
}

// enter notes that a run is in a phase.
func (s *State) enter(r *Run, phase Phase) {
	last := len(r.Phases) - 1
	if phase == "" || (last >= 0 && r.Phases[last].Phase == phase) {
		return
	}
	if len(r.Phases) >= maxPhases {
		r.Phases = slices.Delete(r.Phases, maxPhases/4, maxPhases/4+1)
	}
	r.Phases = append(r.Phases, PhaseStart{phase, s.Env.Now})
}

// phase returns that of a state in which no runner says what it is, or "".
func (s RunState) phase() Phase {
	return map[RunState]Phase{Queued: PhaseQueued, Starting: PhaseStarting, AwaitingApproval: PhaseApproval}[s]
}
