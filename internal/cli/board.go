package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// board shows progress: as a table that is redrawn on a terminal, and elsewhere as a
// line for each change.
type board struct {
	screen *terminal.Screen
	began  time.Time
	// pending is stackrun's own business, which is worth no line in a pipe.
	pending []string
	// said holds the last line about each run, and awaited what was last waited for.
	said    map[string]string
	awaited []string
}

func (a *app) newBoard() *board {
	return &board{screen: terminal.Open(a.text()), began: time.Now(), said: map[string]string{}}
}

// say prints a line that stays.
func (b *board) say(format string, args ...any) {
	b.screen.Redraw(nil)
	b.screen.Print(plainf(format, args...))
}

func (b *board) update(runs []protocol.CommitRun, awaited []string) {
	if !b.screen.Live() {
		for _, what := range awaited {
			if !slices.Contains(b.awaited, what) {
				b.say("Waiting: %s.", terminal.Line(what))
			}
		}
		b.awaited = awaited
		b.log(runs)
		return
	}
	ended := 0
	for _, run := range runs {
		if run.State.Final() {
			ended++
		}
	}
	heading := time.Since(b.began).Round(time.Second).String()
	if len(runs) > 0 {
		heading = fmt.Sprintf("%d of %s ended, %s", ended, lifecycle.Count(len(runs), "run"), heading)
	}
	rows := [][]terminal.Span{{terminal.Faint.Of(heading)}}
	for _, what := range slices.Concat(awaited, b.pending) {
		rows = append(rows, []terminal.Span{plainf("Waiting: %s.", what)})
	}
	// What does not fit the window is cut from the end, so the open runs go first.
	runs = slices.Clone(runs)
	slices.SortStableFunc(runs, func(a, b protocol.CommitRun) int { return cmp.Compare(urgency(a), urgency(b)) })
	b.screen.Redraw(append(rows, runRows(runs)...))
}

// urgency orders runs: those under way, then the failed, the waiting and the rest.
func urgency(run protocol.CommitRun) int {
	switch {
	case run.State.Active():
		return 0
	case run.Outcome == protocol.OutcomeFailed:
		return 1
	case run.State.Waiting():
		return 2
	default:
		return 3
	}
}

func (b *board) log(runs []protocol.CommitRun) {
	for _, run := range runs {
		line := terminal.Line(fmt.Sprintf("%s: %s %s %s: %s", run.Stack, run.Operation, run.ID, runPhrase(run.Run).Text, summaryForCommit(run)))
		if b.said[run.ID] != line {
			b.said[run.ID] = line
			b.say("%s", line)
		}
	}
}

// close leaves the runs as they last stood, however many they are.
func (b *board) close(runs []protocol.CommitRun) {
	b.screen.Redraw(nil)
	if b.screen.Live() {
		b.screen.Table(runRows(runs))
	} else {
		b.log(runs)
	}
}

func runRows(runs []protocol.CommitRun) (rows [][]terminal.Span) {
	for _, run := range runs {
		rows = append(rows, []terminal.Span{
			terminal.Bold.Of(run.Stack), terminal.Plain.Of(string(run.Operation)), state(run.Word()), terminal.Faint.Of(run.ID), terminal.Plain.Of(summaryForCommit(run)),
		})
	}
	return rows
}

// summaryForCommit is [summary], with what the run has to do with the commit.
func summaryForCommit(run protocol.CommitRun) string {
	switch text := summary(run.Run); {
	case run.Successor != "":
		return text + "; following run " + run.Successor
	case run.Earlier:
		return "from commit " + commit(run.Commit) + ", with no change since: " + text
	case text == run.Reason:
		return run.Why
	case run.State == lifecycle.Succeeded:
		return text + " (" + run.Why + ")"
	default:
		return text
	}
}

func (a *app) printOutcome(o outcome) {
	if _, idle := protocol.SplitVerdicts(o.Verdicts); len(idle) > 0 && o.Result != protocol.OutcomeNothing {
		a.section(terminal.Bold, lifecycle.Count(len(idle), "stack")+" did not run", strings.Join(protocol.SpellVerdicts(idle), "\n"))
	}
	if len(o.Problems) > 0 {
		a.section(terminal.Red, "Problems", strings.Join(o.Problems, "\n"))
	}
	for _, run := range o.Runs {
		about := fmt.Sprintf("Run %s (%s of %s)", run.ID, run.Operation, run.Stack)
		switch {
		case run.Held:
			a.section(terminal.Yellow, about+" is waiting", run.Waiting)
		case run.Outcome == protocol.OutcomeFailed:
			a.section(terminal.Red, about+" "+protocol.Phrase(run.State), strings.TrimSpace(run.Error+"\n"+remedy(run)))
		case len(run.Warnings) > 0 && !run.Earlier:
			a.section(terminal.Yellow, about+" warns", strings.Join(run.Warnings, "\n"))
		}
	}
	subject := "Commit " + commit(cmp.Or(o.Followed, o.Commit))
	switch o.Result {
	case protocol.OutcomeSucceeded:
		a.section(terminal.Green, subject+" succeeded.", "")
	case protocol.OutcomeNothing:
		a.section(terminal.Green, subject+" starts nothing:", strings.Join(o.Notes, "\n"))
	case protocol.OutcomeFailed:
		a.section(terminal.Red, subject+" did not succeed.", "")
	case protocol.OutcomeWaiting:
		a.section(terminal.Yellow, subject+" is waiting for a person or a later date. To wait until it ends, run `stackrun watch --keep-waiting`.", strings.Join(o.Notes, "\n"))
	default:
		a.section(terminal.Red, subject+" was not done within --timeout. Nothing was cancelled.", strings.Join(o.Notes, "\n"))
	}
}

func remedy(run protocol.CommitRun) string {
	switch {
	case run.Earlier:
		return fmt.Sprintf("That was at commit %s, and nothing that the stack watches has changed since. Push a fix, or %s.", commit(run.Commit), run.Again)
	case run.State == lifecycle.Failed || run.State == lifecycle.Crashed:
		return "Its log: `stackrun logs " + run.ID + "`"
	case run.Pull != "":
		return ""
	default:
		return "To see the stack's current state, run `stackrun explain " + run.Stack + "`."
	}
}
