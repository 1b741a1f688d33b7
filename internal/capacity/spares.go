package capacity

import (
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Spare is an idle task, which has a place only while no run wants it. So a run is admitted
// as if there were no idle tasks, and the pool is then due until those over a cap are dismissed.
type Spare struct {
	Stack   string `json:"stack"`
	Task    string `json:"task"`
	Profile string `json:"profile"`
}

// SparesOf returns a stack's idle tasks.
func SparesOf(stack lifecycle.Stack) (spares []Spare) {
	for _, w := range stack.Warm {
		if w.Idle() {
			spares = append(spares, Spare{stack.Name, w.Task, w.Trust.Profile})
		}
	}
	return spares
}

// SetSpares replaces a stack's idle tasks. Those that stay keep their age.
func (p *Pool) SetSpares(stack string, spares []Spare) {
	p.Spares = slices.DeleteFunc(p.Spares, func(s Spare) bool { return s.Stack == stack && !slices.Contains(spares, s) })
	for _, s := range spares {
		if !slices.Contains(p.Spares, s) {
			p.Spares = append(p.Spares, s)
		}
	}
}

// Surplus returns the idle tasks that there is no room for. The newest get what room there is.
func (p *Pool) Surplus(limits *config.Installation) (over []Spare) {
	taken := slices.Clone(p.Holders)
	for _, s := range slices.Backward(p.Spares) {
		// It keeps no writer waiting, so it may have a place that is kept for those.
		wanted := Place{Profile: s.Profile, Writes: true}
		if refusal(limits, taken, wanted) == "" {
			taken = append(taken, wanted)
		} else {
			over = append(over, s)
		}
	}
	return over
}
