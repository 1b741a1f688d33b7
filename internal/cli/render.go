package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// text returns where words for people go. With --json, standard output is for one value alone.
func (a *app) text() io.Writer {
	if a.json {
		return a.err
	}
	return a.out
}

// print prints a line of styled text.
func (a *app) print(spans ...terminal.Span) { terminal.Open(a.text()).Print(spans...) }

// table prints rows in aligned columns. The first is their headings, and a column
// that is headed STATE is coloured.
func (a *app) table(rows [][]string) {
	cells := make([][]terminal.Span, len(rows))
	for n, row := range rows {
		for i, text := range row {
			cell := terminal.Plain.Of(text)
			if n == 0 {
				cell.Style = terminal.Bold
			} else if rows[0][i] == "STATE" {
				cell = state(text)
			}
			cells[n] = append(cells[n], cell)
		}
	}
	terminal.Open(a.text()).Table(cells)
}

// section prints a heading, with any text under it.
func (a *app) section(style terminal.Style, heading, text string) {
	a.print()
	a.print(style.Of(heading))
	if text != "" {
		a.printf("%s", indent(text))
	}
}

func commit(sha string) string { return cmp.Or(lifecycle.Short(sha), "-") }

func when(t time.Time) string { return t.Local().Format(time.DateTime) }

func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

// summary says in a line how a run stands.
func summary(run protocol.Run) string {
	switch {
	case run.Error != "":
		return lifecycle.FirstLine(run.Error)
	case run.Waiting != "":
		return run.Waiting
	case run.Purpose == lifecycle.Session:
		return run.Reason
	case run.State == lifecycle.Succeeded && len(run.Warnings) > 0:
		return findings(run) + "; WARNING: " + run.Warnings[0]
	case run.State == lifecycle.Succeeded:
		return findings(run)
	default:
		return run.Reason
	}
}

// findings says what a run's counts mean. Those of a drift check are no changes of its own.
func findings(run protocol.Run) string {
	switch {
	case run.FoundDrift():
		c := run.Changes
		return lifecycle.Counted(c.Create+c.Update+c.Replace+c.Delete+c.Options, "resource", "has drifted", "have drifted")
	case run.Operation == lifecycle.Drift && run.State == lifecycle.Succeeded:
		return "no drift"
	case run.Operation == lifecycle.Inventory && run.State == lifecycle.Succeeded:
		return "the inventory has been taken"
	default:
		return run.Changes.String()
	}
}

func (a *app) printRunLine(run protocol.Run) {
	a.print(plainf("Run %s (%s of %s at %s) ", run.ID, run.Operation, run.Stack, commit(run.Commit)), runPhrase(run), plainf(": %s", summary(run)))
}

func (a *app) printDiff(run protocol.RunDetail) {
	screen := terminal.Open(a.text())
	if run.Diff.Trimmed {
		screen.Print(terminal.Plain.Of("  "), terminal.Yellow.Of(protocol.TrimmedNotice))
	}
	for line := range strings.Lines(run.Diff.Text()) {
		screen.Print(terminal.Plain.Of("  "), diffLine(strings.TrimSuffix(line, "\n")))
	}
	if len(run.Unknowns) > 0 {
		a.section(terminal.Bold, "Unknown until it is applied, so an approval does not cover these values", terminal.Line(strings.Join(run.Unknowns, ", ")))
	}
}

// printRepositoryProblems prints what is wrong with a repository.
func printRepositoryProblems(say func(string, ...any), repository protocol.Repository) {
	if repository.MovedTo != "" {
		say("%s has moved to %s, where stackrun follows it.", repository.Name, repository.MovedTo)
	}
	if repository.Error != "" {
		say("%s cannot be read: %s", repository.Name, repository.Error)
	}
	for _, problem := range repository.Problems {
		say("%s at %s: %v", repository.Name, commit(repository.Head), problem)
	}
}

// printf prints a line. Most of what it is given comes from repositories and runs.
func (a *app) printf(format string, args ...any) {
	_, _ = fmt.Fprintln(a.text(), terminal.Text(fmt.Sprintf(format, args...)))
}

// warn is printf to standard error.
func (a *app) warn(format string, args ...any) {
	_, _ = fmt.Fprintln(a.err, terminal.Text(fmt.Sprintf(format, args...)))
}

// show prints a value as JSON if that was asked for, and otherwise calls text.
func show[T any](a *app, value T, text func()) error {
	if !a.json {
		text()
		return nil
	}
	a.shown = true
	return writeJSON(a.out, value)
}

func writeJSON[T any](w io.Writer, value T) error {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(w, terminal.JSON(encoded.String()))
	return err
}
