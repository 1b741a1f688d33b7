package comment

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/terminal"
)

// Kind is what an entry is of.
type Kind string

// The kinds, as the table names them.
const (
	Deploy  Kind = "deploy"
	Review  Kind = "review stack"
	Preview Kind = "preview"
)

// Entry is a row of the table, with the details below it.
type Entry struct {
	Stack string
	Kind  Kind
	// Run is nil before there is one. Status then says how the stack stands, if it is set.
	Run    *lifecycle.Run
	Status string
	// Link leads to all of the run's details.
	Link string
	// OutOfDate is true for a preview whose last result no longer holds.
	OutOfDate bool

	// resources holds the names of those that a preview changes, by their keys.
	resources map[string]string
	lines     []line
	// left counts the lines that no comment could hold.
	left int
}

// weight is how soon a line goes when there is no room: the higher, the sooner.
type weight int

const (
	ofTrouble weight = iota
	ofOutput
	ofDestruction
	ofCaveat
	ofUpdate
	ofDestroyedProperty
	ofCreate
	ofUpdatedProperty
	ofCreatedProperty
)

type line struct {
	text   string
	weight weight
	// rank counts the entry's earlier lines of the same weight, so that entries share the room.
	rank int
}

// maxEntrySize keeps hundreds of large diffs from being in memory at once.
const maxEntrySize = 64 << 10

// Describe adds the details of the entry's run. diff and outputs may be nil.
func (e *Entry) Describe(diff *change.Diff, outputs map[string]json.RawMessage) {
	ranks, sizes := map[weight]int{}, map[weight]int{}
	add := func(w weight, format string, args ...any) {
		text := lifecycle.Clip(terminal.Line(fmt.Sprintf(format, args...)), 600)
		sizes[w] += len(text)
		if sizes[w] > maxEntrySize {
			e.left++
			return
		}
		e.lines = append(e.lines, line{text, w, ranks[w]})
		ranks[w]++
	}
	if state := e.Run.State; state == lifecycle.Failed || state == lifecycle.Crashed {
		for text := range strings.Lines(e.Run.Error) {
			add(ofTrouble, "! %s", strings.TrimRight(text, "\n"))
		}
	} else if e.Run.Held() || e.Run.Error != "" {
		add(ofTrouble, "# %s", e.note())
	}
	for _, warning := range e.Run.Warnings {
		add(ofTrouble, "! warning: %s", warning)
	}
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		add(ofOutput, "# output %s: %s", name, outputs[name])
	}
	if diff == nil {
		return
	}
	e.noteResources(diff)
	for _, finding := range diff.Findings {
		if finding.Mandatory {
			add(ofTrouble, "! policy %s", finding.Line())
		} else {
			add(ofCaveat, "! policy %s", finding.Line())
		}
	}
	if unknowns := diff.Unknowns(); len(unknowns) > 0 {
		add(ofCaveat, "# %s: %s", lifecycle.Counted(len(unknowns), "value",
			"is unknown until it is applied, so no plan binds it", "are unknown until it is applied, so no plan binds them"), strings.Join(unknowns, ", "))
	}
	for _, resource := range diff.Resources {
		var own, ofProperty weight
		switch resource.Op {
		case change.Update, change.Options:
			own, ofProperty = ofUpdate, ofUpdatedProperty
		case change.Create:
			own, ofProperty = ofCreate, ofCreatedProperty
		default:
			own, ofProperty = ofDestruction, ofDestroyedProperty
		}
		add(own, "%s", resource.Line())
		for _, property := range resource.Details() {
			add(ofProperty, "    %s", property.Line())
		}
	}
	for _, output := range diff.Outputs {
		add(ofUpdate, "  output %s", output.Line())
	}
}

func (e *Entry) note() string {
	if e.Run.Wait != nil {
		return e.Run.Wait.Reason
	}
	return lifecycle.FirstLine(e.Run.Error)
}

func (e *Entry) in(states ...lifecycle.RunState) bool {
	return e.Run != nil && slices.Contains(states, e.Run.State)
}

// urgency orders the table: what needs a person first, then what destroys.
func (e *Entry) urgency() int {
	switch {
	case e.in(lifecycle.AwaitingApproval):
		return 0
	case e.in(lifecycle.Failed, lifecycle.Crashed):
		return 1
	case e.Run == nil:
		return 4
	case e.Run.Changes.Delete+e.Run.Changes.Replace > 0:
		return 2
	case len(e.lines) > 0:
		return 3
	default:
		return 5
	}
}

// state says how the entry stands, in words that are all stackrun's own.
func (e *Entry) state() string {
	switch destroy := e.Run != nil && e.Run.Operation == lifecycle.Destroy; {
	case e.OutOfDate:
		return "**out of date**"
	case e.Run == nil:
		return e.Status
	case e.in(lifecycle.AwaitingApproval):
		return "**awaiting approval**"
	case e.in(lifecycle.Failed, lifecycle.Crashed) && destroy:
		return "**destroy failed**"
	case e.in(lifecycle.Failed, lifecycle.Crashed):
		return "**failed**"
	case e.Run.Held():
		return "waiting"
	case !e.Run.State.Final() && destroy:
		return "being destroyed"
	case !e.Run.State.Final():
		// One word for the whole way spares the host an edit at each step.
		return "under way"
	case !e.in(lifecycle.Succeeded):
		return string(e.Run.State)
	case destroy:
		return "destroyed"
	case e.Kind == Preview:
		return "previewed"
	default:
		return "deployed"
	}
}
