package lifecycle

import (
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/config"
)

// maxTriggers is how many events' IDs a stack remembers.
const maxTriggers = 20

// Scheduling is where a stack's schedules and events stand.
type Scheduling struct {
	Timers []Timer `json:"timers,omitempty"`
	// Triggers are the IDs of the last events that started runs.
	Triggers []string `json:"triggers,omitempty"`
}

// Timer is a schedule, with where it stands.
type Timer struct {
	config.Schedule
	Next time.Time `json:"next"`
	// Last says what came of it the last time.
	Last string `json:"last,omitempty"`
}

// runSchedules starts what is due. The next time is counted from now, in the same
// commit, so a tick that comes late or twice runs a schedule once.
func (s *State) runSchedules() {
	stack := &s.Stack
	schedules := slices.Clone(stack.Settings.Schedules)
	if drift := stack.Settings.Drift; drift != nil {
		operation := Drift
		if drift.Action == config.DriftRefresh {
			operation = Refresh
		}
		schedules = append(schedules, config.Schedule{Cron: drift.Cron, Operation: string(operation)})
	}
	if stack.Held(Removed) {
		schedules = nil
	}
	var timers []Timer
	for _, schedule := range schedules {
		timer := Timer{Schedule: schedule}
		if i := slices.IndexFunc(stack.Timers, func(t Timer) bool { return t.Schedule == schedule }); i >= 0 {
			timer = stack.Timers[i]
		}
		if !timer.Next.IsZero() && !s.Env.Now.Before(timer.Next) {
			if r, err := s.schedule(Operation(schedule.Operation), CauseSchedule, "the schedule "+schedule.String()); err != nil {
				timer.Last = Clip("skipped: "+err.Error(), maxEventText/2)
			} else {
				timer.Last = "run " + r.ID
			}
		}
		if !s.Env.Now.Before(timer.Next) {
			timer.Next = schedule.Next(s.Env.Now)
		}
		timers = append(timers, timer)
	}
	stack.Timers = timers
}

// Trigger starts an operation for an event from outside, as a schedule would. An
// event that has an ID counts once.
func (s *State) Trigger(operation Operation, id string) (*Run, error) {
	id = Clip(id, 100)
	if id != "" {
		if slices.Contains(s.Stack.Triggers, id) {
			return nil, Refuse("event %s has been served", id)
		}
		s.Stack.Triggers = append(s.Stack.Triggers[max(0, len(s.Stack.Triggers)+1-maxTriggers):], id)
	}
	r, err := s.schedule(operation, CauseEvent, "an event")
	s.Advance()
	return r, err
}

func (s *State) schedule(operation Operation, cause CauseKind, starter string) (*Run, error) {
	stack, revision := s.Stack, s.Stack.Desired
	switch i := slices.IndexFunc(s.open(), func(r *Run) bool { return r.Operation == operation }); {
	case i >= 0:
		return nil, Refuse("run %s is already open", s.open()[i].ID)
	case stack.Held(Removed):
		return nil, Refuse("%s", stack.Hold.Reason)
	case stack.Pause != nil && operation.Writes():
		return nil, Refuse("the stack is paused")
	case stack.Pin != nil && KindOf(operation, Scheduled).Deploys:
		return nil, Refuse("the stack is pinned")
	case KindOf(operation, Scheduled).Deploys && s.freeze() != nil:
		return nil, Refuse("the stack is frozen")
	case operation == Up && stack.Settings.TTL > 0 && !stack.LastUp.IsZero() && !s.Env.Now.Before(stack.LastUp.Add(stack.Settings.TTL)):
		return nil, Refuse("the stack's TTL has ended")
	case KindOf(operation, Scheduled).RunsProgram || stack.Settings.PreviewOnly:
	case stack.Deployed == nil && (operation != Destroy || !stack.Dirty):
		return nil, Refuse("the stack is not deployed")
	default:
		revision = s.deployedRevision()
	}
	return s.enqueue(operation, Scheduled, revision, RunRequest{Because: "started by " + starter, cause: Cause{Kind: cause}})
}

// windowGate lets a deploy begin only within one of the stack's windows.
func windowGate(s *State, _ *Run) *Wait {
	windows := s.Stack.Settings.Windows
	if len(windows) == 0 {
		return nil
	}
	var opens time.Time
	for _, window := range windows {
		opens = earliest(opens, window.Opens(s.Env.Now))
	}
	if opens.Equal(s.Env.Now) {
		return nil
	}
	return &Wait{Gate: GateWindow, Until: opens, Reason: "its next deploy window opens at " + Moment(opens)}
}

// earliest returns the earlier of two times, of which zero means never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || (!b.IsZero() && b.Before(a)) {
		return b
	}
	return a
}
