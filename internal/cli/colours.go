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
	terminal.Yellow: "awaiting_approval drifted paused pending queued warning cancelled rejected",
	terminal.Cyan:   "starting running",
	terminal.Faint:  "new superseded skipped",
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

// state returns a state in its colour.
func state[State ~string](word State) terminal.Span {
	return stateStyles[string(word)].Of(string(word))
}

// runPhrase returns the words that follow a run in a sentence, in the colour of its state.
func runPhrase(run protocol.Run) terminal.Span {
	if run.FoundDrift() {
		return state(lifecycle.HealthDrifted).Style.Of("found drift")
	}
	return state(run.State).Style.Of(protocol.Phrase(run.State))
}

var healthPhrases = map[lifecycle.Health]string{
	lifecycle.HealthFailed: "has failed", lifecycle.HealthDrifted: "has drifted", lifecycle.HealthNeedsAttention: "needs attention",
}

// stackPhrase is [runPhrase] for a stack.
func stackPhrase(health lifecycle.Health) terminal.Span {
	return state(health).Style.Of(cmp.Or(healthPhrases[health], "is "+string(health)))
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
