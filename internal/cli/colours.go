package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// stateWords holds the states of stacks, runs, statuses and findings, which share words.
var stateWords = map[terminal.Style]string{
	terminal.Green:  "ok succeeded success",
	terminal.Red:    "failed failure crashed needs_attention problem missing",
	terminal.Yellow: "awaiting_approval drifted paused pinned held pending queued warning cancelled rejected",
	terminal.Cyan:   "starting running",
	terminal.Faint:  "new destroyed removed superseded skipped",
}

var stateStyles = func() map[string]terminal.Style {
	styles := map[string]terminal.Style{}
	for style, words := range stateWords {
		for word := range strings.FieldsSeq(words) {
			styles[word] = style
		}
	}
	return styles
}()

// state returns a state in its colour, or several in that of the first.
func state[State ~string](words State) terminal.Span {
	first, _, _ := strings.Cut(string(words), " ")
	return stateStyles[strings.TrimSuffix(first, ",")].Of(string(words))
}

// stackStates says every state that a stack is in.
func stackStates(s protocol.Stack) string {
	return protocol.SpellStates(protocol.StatesOf(s), s.HeldBy)
}

// runPhrase returns the words that follow a run in a sentence, in the colour of its state.
func runPhrase(run protocol.Run) terminal.Span {
	if run.FoundDrift() {
		return state(lifecycle.HealthDrifted).Style.Of("found drift")
	}
	return state(run.State).Style.Of(protocol.Phrase(run.State))
}

var stackPhrases = map[string]string{
	string(lifecycle.HealthFailed): "has failed", string(lifecycle.HealthDrifted): "has drifted", string(lifecycle.HealthNeedsAttention): "needs attention",
	string(lifecycle.Crashed): "had its last deploy crash", string(lifecycle.Cancelled): "had its last deploy cancelled",
	string(lifecycle.Rejected): "had its last deploy rejected", string(lifecycle.AwaitingApproval): "awaits approval",
	string(lifecycle.Queued): "has a run queued", string(lifecycle.Starting): "has a run starting", string(lifecycle.Running): "has a run under way",
	protocol.Held: "has a run held", protocol.Destroyed: "has been destroyed", protocol.Removed: "has been removed",
}

// stackPhrase is [runPhrase] for a stack, with each of its states.
func stackPhrase(s protocol.Stack) (spans []terminal.Span) {
	states := protocol.StatesOf(s)
	for i, word := range states {
		if i > 0 && i == len(states)-1 {
			spans = append(spans, plainf(" and "))
		} else if i > 0 {
			spans = append(spans, plainf(", "))
		}
		spans = append(spans, state(word).Style.Of(cmp.Or(stackPhrases[word], "is "+word)))
	}
	return spans
}

var signStyles = map[string]terminal.Style{
	"+": terminal.Green, "~": terminal.Yellow, "±": terminal.Magenta, "-": terminal.Red, "!": terminal.Red, "policy": terminal.Yellow,
}

// diffLine colours a line of a diff by its first word, which is never a user's.
func diffLine(line string) terminal.Span {
	sign, _, _ := strings.Cut(strings.TrimLeft(line, " "), " ")
	return signStyles[sign].Of(line)
}

func plainf(format string, args ...any) terminal.Span {
	return terminal.Plain.Of(fmt.Sprintf(format, args...))
}
