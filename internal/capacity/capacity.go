// Package capacity decides which runs get a task when there are not enough for all. It owns
// the pool of places and the order of the queue, and does no I/O: package store keeps both,
// and changes them in the same transaction as the run, so that no crash can leak a place.
package capacity

import (
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Place is a run that has a task.
type Place struct {
	Run     string `json:"run"`
	Profile string `json:"profile"`
	Writes  bool   `json:"writes,omitempty"`
}

// Ticket is a run that is waiting for a place.
type Ticket struct {
	Place
	Stack     string `json:"stack"`
	Emergency bool   `json:"emergency,omitempty"`
}

// TicketOf returns a run's ticket.
func TicketOf(run *lifecycle.Run) Ticket {
	return Ticket{Place{run.ID, run.Revision.Target.Settings.Profile, run.Kind().Writes}, run.Stack, run.Emergency != ""}
}

// Rank sorts the queue: emergencies, then writers, and among equals the oldest. It is the
// ticket's key in the table, so it must not change.
func (t Ticket) Rank() string {
	switch {
	case t.Emergency:
		return "0#" + t.Run
	case t.Writes:
		return "1#" + t.Run
	default:
		return "2#" + t.Run
	}
}

// Waits reports whether a run should have a ticket.
func Waits(run *lifecycle.Run) bool {
	return run.Wait != nil && run.Wait.Gate == lifecycle.GateCapacity
}

func hasTask(run *lifecycle.Run) bool { return run.State.Active() && !run.Kind().ByHand }

// Pool is the places of the whole installation. It is one record because the caps and the
// order have to be decided together. It is written only when a task starts, ends or has to
// wait, and ECS starts only 20 of those a second.
type Pool struct {
	Holders []Place `json:"holders"`
	// Spares are the idle tasks, oldest first.
	Spares []Spare `json:"spares,omitempty"`
	// Waiting counts the tickets. While there are none, a freed place wakes nobody.
	Waiting int `json:"waiting,omitempty"`
	// Freed counts the changes that may let a waiting run go, and Filled those that
	// have been acted on.
	Freed  int64 `json:"freed"`
	Filled int64 `json:"filled"`
}

// Track brings the places of one stack's runs up to date.
func (p *Pool) Track(state *lifecycle.State) {
	p.Holders = slices.DeleteFunc(p.Holders, func(h Place) bool {
		run := state.Run(h.Run)
		return run != nil && !hasTask(run)
	})
	for _, run := range state.Runs {
		if hasTask(run) && !slices.ContainsFunc(p.Holders, func(h Place) bool { return h.Run == run.ID }) {
			p.Holders = append(p.Holders, TicketOf(run).Place)
		}
	}
}

// Refusal says why a run cannot have a place now, or returns "". The room that there is goes
// first to the tickets that rank before its own. queue is sorted by rank.
func (p *Pool) Refusal(limits *config.Installation, wanted Ticket, queue []Ticket) string {
	ahead := slices.DeleteFunc(slices.Clone(queue), func(other Ticket) bool { return other.Rank() >= wanted.Rank() })
	taken := slices.Clone(p.Holders)
	for _, t := range p.Promised(limits, ahead) {
		taken = append(taken, t.Place)
	}
	return refusal(limits, taken, wanted.Place)
}

// Promised returns the tickets that there is room for. One that has to wait for its own
// profile holds up none behind it.
func (p *Pool) Promised(limits *config.Installation, queue []Ticket) (promised []Ticket) {
	taken := slices.Clone(p.Holders)
	for _, t := range queue {
		if refusal(limits, taken, t.Place) == "" {
			promised, taken = append(promised, t), append(taken, t.Place)
		}
	}
	return promised
}

// Due reports whether there may be runs to start, or idle tasks to dismiss.
func (p *Pool) Due(limits *config.Installation) bool {
	return p.Freed > p.Filled || len(p.Surplus(limits)) > 0
}

// refusal says why there is no room for a run beside the holders, or returns "".
func refusal(limits *config.Installation, holders []Place, p Place) string {
	sameProfile, readers := 0, 0
	for _, holder := range holders {
		if holder.Profile == p.Profile {
			sameProfile++
		}
		if !holder.Writes {
			readers++
		}
	}
	switch total, own := limits.Concurrency, limits.Profiles[p.Profile].Concurrency; {
	case len(holders) >= total:
		return fmt.Sprintf("the installation runs %s at a time, and each place is taken or promised", lifecycle.Count(total, "task"))
	case own > 0 && sameProfile >= own:
		return fmt.Sprintf("profile %s runs %s at a time, and each place is taken or promised", p.Profile, lifecycle.Count(own, "task"))
	case !p.Writes && readers >= max(1, total*3/4):
		return "the installation's last places are kept for runs that write"
	default:
		return ""
	}
}
