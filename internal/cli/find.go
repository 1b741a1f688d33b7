package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// fewResources is the most that are printed in full. More make a table.
const fewResources = 5

func (a *app) findCommand() *cobra.Command {
	var stack string
	var duplicates bool
	var limit int
	command := &cobra.Command{
		Use: "find [WORD]...", Short: "Find a resource in any stack, with the run that last changed it",
		Long: "Find resources in all the stacks that you can see. A WORD is a part of a name, a type, a cloud ID,\n" +
			"an ARN or a tag, or a whole tag as KEY=VALUE, and a resource has to have each. It says which stack\n" +
			"manages each one, which run, commit and approver last changed it, and whether another stack\n" +
			"manages it too.\n\n" +
			"It exits with 1 if it finds nothing. With --duplicates, it exits with 1 if it finds any.",
		Example: "  stackrun find sg-0a1b2c3d4e5f67890\n  stackrun find aws:s3:Bucket team=payments --stack '*/prod'\n  stackrun find --duplicates",
		RunE: func(command *cobra.Command, args []string) error {
			if limit < 1 || limit > 500 {
				return usage("--limit is %d; give a number from 1 to 500", limit)
			}
			for i, word := range args {
				args[i] = `"` + strings.TrimSpace(strings.ReplaceAll(word, `"`, "")) + `"`
			}
			found, err := get[protocol.Found](command.Context(), a, "/found",
				"q", strings.Join(args, " "), "stack", stack, "duplicates", strconv.FormatBool(duplicates), "limit", strconv.Itoa(limit))
			if err == nil {
				err = show(a, found, func() { a.printFound(found, duplicates) })
			}
			if err == nil && duplicates == (found.Total > 0) {
				return errReported
			}
			return err
		},
	}
	command.Flags().StringVar(&stack, "stack", "", "list only the resources of this `STACK`, or of those that match this pattern")
	command.Flags().BoolVar(&duplicates, "duplicates", false, "list only the resources that another stack manages too")
	command.Flags().IntVar(&limit, "limit", 50, "how many resources to list at most, up to 500")
	return command
}

func (a *app) printFound(found protocol.Found, duplicates bool) {
	searched := lifecycle.Count(found.Stacks, "stack")
	switch {
	case found.Total == 0 && duplicates:
		a.printf("Nothing in %s is managed twice.", searched)
	case found.Total == 0:
		a.printf("No resource in %s matches.", searched)
	case len(found.Resources) <= fewResources:
		for i, resource := range found.Resources {
			if i > 0 {
				a.print()
			}
			a.printResource(resource)
		}
	default:
		a.printResources(found.Resources)
	}
	if found.Total > len(found.Resources) {
		a.printf("\nThese are the first %d of %d. Add a word or --stack, or raise --limit.", len(found.Resources), found.Total)
	}
	for _, gap := range found.Gaps("Run `stackrun backfill`.") {
		a.warn("\n%s", gap)
	}
}

func (a *app) printResource(r protocol.Resource) {
	verb := "managed by"
	if r.Read {
		verb = "looked up, but not managed, by"
	}
	a.print(terminal.Bold.Of(terminal.Line(r.Name)), plainf(" (%s) is %s ", terminal.Line(r.Type), verb), terminal.Bold.Of(r.Stack))
	line := func(label, text string) {
		if text != "" {
			a.printf("  %-13s %s", label, terminal.Line(text))
		}
	}
	line("URN", r.URN)
	line("ID", r.ID)
	if r.CloudName != r.ID {
		line("Named", r.CloudName)
	}
	line("ARN", r.ARN)
	var tags []string
	for _, key := range slices.Sorted(maps.Keys(r.Tags)) {
		tags = append(tags, key+"="+r.Tags[key])
	}
	line("Tags", strings.Join(tags, ", "))
	if r.Outside != nil {
		line("Changed", when(*r.Outside)+", outside this stack's runs")
	}
	if deed := r.Changed; deed != nil {
		line("Changed", fmt.Sprintf("%s by run %s (%s)", when(deed.At), deed.Run, deed.Name()))
		line("Commit", commitLine(*deed))
		line("Started by", deed.By)
		line("Approved by", strings.Join(deed.Approvers, ", "))
	}
	for _, rival := range r.Rivals {
		a.print(terminal.Red.Of(fmt.Sprintf("  %s manages it too, as %s", rival.Stack, terminal.Line(change.Resource{URN: rival.URN}.Name()))))
	}
}

func commitLine(deed protocol.Deed) string {
	line := strings.TrimSpace(commit(deed.Commit) + " " + deed.Subject)
	if deed.Author != "" {
		line += " (" + deed.Author + ")"
	}
	return line
}

func (a *app) printResources(resources []protocol.Resource) {
	rows := [][]string{{"STACK", "NAME", "TYPE", "ID", "CHANGED", "RUN", "COMMIT", "APPROVED BY", "NOTE"}}
	for _, r := range resources {
		last := []string{"-", "-", "-", "-"}
		if deed := r.Changed; deed != nil {
			last = []string{when(deed.At), deed.Run, commit(deed.Commit), cmp.Or(strings.Join(deed.Approvers, ", "), "-")}
		}
		var notes []string
		for _, rival := range r.Rivals {
			notes = append(notes, rival.Stack+" manages it too")
		}
		if r.Read {
			notes = append(notes, "only looked up")
		}
		if r.Outside != nil {
			notes = append(notes, "changed outside its runs at "+when(*r.Outside))
		}
		rows = append(rows, slices.Concat([]string{r.Stack, r.Name, r.ShortType(), cmp.Or(lifecycle.Clip(r.ID, 60), "-")}, last, []string{strings.Join(notes, "; ")}))
	}
	a.table(rows)
}
