package cli

import (
	"cmp"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// table prints rows in aligned columns.
func (a *app) table(rows [][]string) {
	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = terminal.Line(row[i])
		}
		_, _ = fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush()
	for line := range strings.Lines(text.String()) {
		a.printf("%s", strings.TrimRight(line, " \n"))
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
		return run.Changes.String() + "; WARNING: " + run.Warnings[0]
	case run.State == lifecycle.Succeeded:
		return run.Changes.String()
	default:
		return run.Reason
	}
}

func (a *app) printRunLine(run protocol.Run) {
	a.printf("Run %s (%s of %s at %s) is %s: %s", run.ID, run.Operation, run.Stack, commit(run.Commit), run.State, summary(run))
}

func (a *app) printDiff(run protocol.RunDetail) {
	if text := run.Diff.Text(); text != "" {
		a.printf("%s", indent(strings.TrimSuffix(text, "\n")))
	}
	if len(run.Unknowns) > 0 {
		a.printf("\nUnknown until it is applied, so no plan binds them\n%s", indent(terminal.Line(strings.Join(run.Unknowns, ", "))))
	}
}

// printTroubles prints what is wrong with a repository.
func printTroubles(say func(string, ...any), repository protocol.Repository) {
	if repository.Error != "" {
		say("%s cannot be read: %s", repository.Name, repository.Error)
	}
	for _, problem := range repository.Problems {
		say("%s at %s: %v", repository.Name, commit(repository.Head), problem)
	}
}
