package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/compare"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// countingLimit is how long the command waits for the commits. It allows for a question that has to be asked again.
const countingLimit = 90 * time.Second

func (a *app) compareCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "compare STACK STACK", Short: "Show how two stacks differ in commits, config, providers and resources", Args: arguments(2, 2),
		Long: "Show the commits that only one of two stacks has deployed, and how their config, their providers'\n" +
			"versions and their resources differ. Name the stack that code reaches first as the first.\n\n" +
			"Resources are matched across the stacks' names. Those that differ only in such names, or in the\n" +
			"IDs of resources that match, are counted, and --all lists them. Secrets show as [secret], and are\n" +
			"never compared. It exits with 0 whether or not the stacks differ.",
		Example: "  stackrun compare web/staging web/prod\n  stackrun compare web/staging web/prod --json | jq .commits.behind.count",
		RunE: func(command *cobra.Command, args []string) error {
			c, err := a.comparison(command.Context(), "first", args[0], "second", args[1], "all", strconv.FormatBool(all))
			if err != nil {
				return err
			}
			return show(a, c, func() { comparisonPrinter{a, c}.print(all) })
		},
	}
	command.Flags().BoolVar(&all, "all", false, "also list the resources and properties that hold secrets, or differ only in names and IDs")
	return command
}

// comparison reads all the pages of one, and waits for its commits.
func (a *app) comparison(ctx context.Context, query ...string) (protocol.Comparison, error) {
	page := func(n int) (protocol.Comparison, error) {
		return get[protocol.Comparison](ctx, a, "/comparison", append([]string{"limit", "50000", "size", "2500", "page", strconv.Itoa(n)}, query...)...)
	}
	c, err := page(1)
	if err != nil {
		return c, err
	}
	if r := c.Resources; r != nil {
		for n := 2; n <= r.Pages; n++ {
			next, err := page(n)
			if err != nil {
				return c, err
			}
			if next.Resources == nil || next.First.Version != c.First.Version || next.Second.Version != c.Second.Version {
				return c, errors.New("one of the stacks changed while they were being compared; run the command again")
			}
			r.Listed = append(r.Listed, next.Resources.Listed...)
		}
		r.Pages = 1
	}
	for poll, began := (poller{}), time.Now(); c.Commits.State == compare.Counting && err == nil; {
		if time.Since(began) > countingLimit {
			c.Commits.Take(compare.Answer{Error: "stackrun has not read the repository in time; try again"})
			break
		}
		poll.wait()
		c.Commits, err = keepGetting[compare.Gap](ctx, a, "/comparison/commits", query...)
	}
	return c, err
}

type comparisonPrinter struct {
	a *app
	protocol.Comparison
}

func (p comparisonPrinter) print(all bool) {
	rows := [][]string{{"STACK", "STATE", "COMMIT", "DEPLOYED"}}
	for _, s := range []protocol.ComparedStack{p.First, p.Second} {
		deployed := "-"
		if !s.Deployed.IsZero() {
			deployed = when(s.Deployed)
		}
		rows = append(rows, []string{s.Name, protocol.SpellStates(s.States, ""), commit(s.Commit), deployed})
	}
	p.a.table(rows)
	p.commits()
	p.values("Config", p.Config)
	p.values("Providers", p.Providers)
	p.resources(all)
	if len(p.Notes) > 0 {
		p.a.print()
	}
	for _, note := range p.Notes {
		p.a.print(terminal.Yellow.Of("Note: " + note + "."))
	}
}

func (p comparisonPrinter) heading(title, summary string) {
	p.a.print()
	p.a.print(terminal.Bold.Of(title+": "), terminal.Plain.Of(summary))
}

func (p comparisonPrinter) commits() {
	gap := p.Commits
	p.heading("Commits", gap.Sentence(p.Second.Name))
	for _, side := range []struct {
		stack string
		compare.Commits
	}{{p.First.Name, gap.Behind}, {p.Second.Name, gap.Ahead}} {
		if side.Count == 0 {
			continue
		}
		rows := [][]terminal.Span{{plainf("  Only in %s:", side.stack)}}
		for _, c := range side.Newest {
			rows = append(rows, []terminal.Span{terminal.Yellow.Of("    " + commit(c.Commit)), plainf("%s (%s)", c.Subject, c.Author)})
		}
		if more := side.Count - len(side.Newest); more > 0 {
			rows = append(rows, []terminal.Span{plainf("    and %d more", more)})
		}
		terminal.Open(p.a.text()).Table(rows)
	}
}

func (p comparisonPrinter) values(title string, v *compare.Values) {
	if v == nil {
		p.heading(title, "not compared")
		return
	}
	p.heading(title, v.Tally.Describe(p.First.Name, p.Second.Name))
	if len(v.Differences) > 0 {
		terminal.Open(p.a.text()).Table(append([][]terminal.Span{p.columns()}, p.rows("  ", v.Differences, v.More)...))
	}
}

func (p comparisonPrinter) columns() []terminal.Span {
	return []terminal.Span{{}, terminal.Bold.Of(p.First.Name), terminal.Bold.Of(p.Second.Name)}
}

func (p comparisonPrinter) resources(all bool) {
	r := p.Resources
	if r == nil {
		p.heading("Resources", "not compared")
		return
	}
	p.heading("Resources", r.Tally.Describe(p.First.Name, p.Second.Name))
	var rows [][]terminal.Span
	if slices.ContainsFunc(r.Listed, func(r compare.Resource) bool { return len(r.Properties) > 0 }) {
		rows = append(rows, p.columns())
	}
	for _, resource := range r.Listed {
		name := resource.Name() + " (" + inventory.ShortType(resource.Type) + ")"
		switch resource.Kind {
		case compare.OnlyFirst:
			name += ", only in " + p.First.Name
		case compare.OnlySecond:
			name += ", only in " + p.Second.Name
		default:
		}
		rows = append(append(rows, []terminal.Span{kindStyle(resource.Kind).Of("  " + name)}), p.rows("    ", resource.Properties, resource.More)...)
	}
	terminal.Open(p.a.text()).Table(rows)
	if !all && r.Tally.Secret+r.Tally.Expected > 0 {
		p.a.print(terminal.Faint.Of("  --all also lists those with secrets, and those that differ only in names and IDs."))
	}
}

func kindStyle(kind compare.Kind) terminal.Style {
	if kind.Real() {
		return terminal.Yellow
	}
	return terminal.Faint
}

// widestCell is the most of a path or a value that shares a line with the others.
const widestCell = 44

func (p comparisonPrinter) rows(margin string, differences []compare.Difference, more int) (rows [][]terminal.Span) {
	for _, d := range differences {
		style := terminal.Plain
		if !d.Kind.Real() {
			style = terminal.Faint
		}
		first, second, remark := spellValue(d.First), spellValue(d.Second), d.Kind.Remark()
		if max(len(d.Path), len(first), len(second)) <= widestCell {
			rows = append(rows, []terminal.Span{style.Of(margin + d.Path), style.Of(first), style.Of(second), terminal.Faint.Of(remark)})
			continue
		}
		rows = append(rows, []terminal.Span{style.Of(margin + d.Path + "  " + remark)})
		width := max(len(p.First.Name), len(p.Second.Name))
		for _, side := range [][2]string{{p.First.Name, first}, {p.Second.Name, second}} {
			rows = append(rows, []terminal.Span{style.Of(fmt.Sprintf("%s  %-*s  %s", margin, width, side[0], side[1]))})
		}
	}
	if more > 0 {
		rows = append(rows, []terminal.Span{plainf("%sand %s that did not fit", margin, lifecycle.Count(more, "more difference"))})
	}
	return rows
}

func spellValue(value json.RawMessage) string {
	if value == nil {
		return "-"
	}
	return compare.Spell(value)
}
