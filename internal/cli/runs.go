package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

func (a *app) runsCommand() *cobra.Command {
	var limit int
	var filter runFilter
	command := &cobra.Command{
		Use: "runs [STACK]", Short: "List runs, newest first", Args: arguments(0, 1),
		Long: "List the runs of all stacks, or of STACK, newest first. The first column is the ID that other\n" +
			"commands take as RUN. If you give several filters, a run has to pass all of them.",
		Example: "  stackrun runs\n  stackrun runs network/prod --limit 5\n" +
			"  stackrun runs --state failed,crashed --operation up\n  stackrun runs --commit bea2fd7",
		RunE: func(command *cobra.Command, args []string) error {
			runs, err := a.listRuns(command.Context(), optionalArg(args, 0), filter, limit)
			if err != nil {
				return err
			}
			return show(a, runs, func() {
				if len(runs) == 0 && filter.given() {
					a.printf("No run passes the filters.")
					return
				}
				if len(runs) == 0 {
					a.printf("No runs yet. Push a change to a stack, or start one with `stackrun run STACK preview`.")
					return
				}
				rows := [][]string{{"RUN", "STACK", "OPERATION", "STATE", "COMMIT", "CREATED", "SUMMARY"}}
				for _, r := range runs {
					if r.Pull != "" {
						r.Stack += " (pull request " + lifecycle.Clip(r.Pull, 30) + ")"
					}
					deploys := strings.TrimSpace(commit(r.Commit) + " " + lifecycle.Clip(lifecycle.SpellValues(r.Inputs), 60))
					rows = append(rows, []string{
						r.ID, r.Stack, operation(r), r.Word(), deploys, when(r.Created), lifecycle.Clip(summary(r), 80),
					})
				}
				a.table(rows)
			})
		},
	}
	command.Flags().IntVar(&limit, "limit", 200, "how many runs to list at most; 0 lists all")
	filter.flags(command)
	return command
}

// operation names what a run does, with the purpose of a deploy that has one.
func operation(run protocol.Run) string {
	if lifecycle.KindOf(run.Operation, run.Purpose).Apart() {
		return fmt.Sprintf("%s (%s)", run.Operation, run.Purpose)
	}
	return string(run.Operation)
}

func (a *app) listRuns(ctx context.Context, stack string, filter runFilter, limit int) ([]protocol.Run, error) {
	if limit < 0 {
		return nil, usage("--limit cannot be negative; give a number of runs, or 0 for all")
	}
	if err := filter.check(); err != nil {
		return nil, err
	}
	return readAll[protocol.Run](ctx, a, listing{path: "/runs", query: append(filter.query(), "stack", stack), limit: limit, largestPage: 200})
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use: "show RUN", Short: "Show a run's result, diff and timeline", Args: arguments(1, 1),
		Long: "Show why a run started, what it is waiting for or how it ended, its diff and its timeline. For a\n" +
			"run that is awaiting approval, the diff is the plan that you would approve.",
		Example: "  stackrun show " + exampleRun + "\n  stackrun show " + exampleRun + " --json | jq .changes",
		RunE: func(command *cobra.Command, args []string) error {
			run, err := get[protocol.RunDetail](command.Context(), a, runPath(args[0]))
			if err != nil {
				return err
			}
			return show(a, run, func() { a.printRun(run) })
		},
	}
}

// printFacts prints what a run is, and how it was asked for.
func (a *app) printFacts(run protocol.RunDetail) {
	var versions, approvers []string
	for _, grant := range run.Approvals {
		approvers = append(approvers, grant.By+run.Carry.Where(grant.By))
	}
	for _, name := range slices.Sorted(maps.Keys(run.Secrets)) {
		versions = append(versions, name+"@"+run.Secrets[name])
	}
	var facts [][]terminal.Span
	fact := func(name string, value terminal.Span) {
		if value.Text != "" {
			facts = append(facts, []terminal.Span{terminal.Bold.Of(name), value})
		}
	}
	plain := terminal.Plain.Of
	fact("Run", plain(run.ID))
	fact("Stack", plain(run.Stack))
	fact("Operation", plain(string(run.Operation)))
	fact("Purpose", plain(string(run.Purpose)))
	fact("State", state(run.Word()))
	if config.IsArtifactID(run.Commit) {
		fact("Artifact", plain(run.Commit))
	} else {
		fact("Commit", plain(cmp.Or(run.Commit, run.Rev)+" of "+run.Repository))
	}
	fact("Message", plain(run.Subject))
	fact("Inputs", plain(lifecycle.SpellValues(run.Inputs)))
	fact("Pull request", plain(run.Pull))
	fact("Why", plain(run.Reason))
	fact("Options", plain(strings.Join(run.Options.Flags(), " ")))
	if targets := strings.Join(run.InForce.Targets, " "); targets != "" {
		fact("Targeted", terminal.Yellow.Of("it leaves out every resource but "+targets+dependents(run.InForce)))
	}
	fact("Replaces", terminal.Yellow.Of(strings.Join(run.InForce.Replace, " ")))
	fact("Followed by", plain(cmp.Or(run.RetriedBy, run.SupersededBy)))
	fact("Emergency", terminal.Red.Of(run.Emergency))
	fact("Secrets", plain(strings.Join(versions, ", ")))
	if run.State == lifecycle.AwaitingApproval {
		fact("Asks because", plain(run.Asks))
		fact("Still needs", plain(run.Lacks))
	}
	fact("Approved by", plain(strings.Join(approvers, ", ")))
	if o := run.Override; o != nil {
		fact("Overridden by", terminal.Red.Of(o.By+": "+o.Reason))
	}
	terminal.Open(a.text()).Table(facts)
}

func dependents(options config.Options) string {
	if options.TargetDependents {
		return " and their dependents"
	}
	return ""
}

func (a *app) printWarnings(run protocol.RunDetail) {
	a.printUnpromoted(run.Run)
	for _, warning := range run.Warnings {
		a.section(terminal.Yellow, "WARNING", warning)
	}
	if c := run.Carry; c != nil && len(c.Notes) > 0 {
		a.section(terminal.Yellow, "On "+c.Name(), strings.Join(c.Notes, "\n"))
		if c.Preview != "" {
			a.section(terminal.Yellow, "How this plan differs from preview "+c.Preview, strings.Join(c.Lines(), "\n"))
		}
	}
}

func (a *app) printRun(run protocol.RunDetail) {
	a.printFacts(run)
	a.printWarnings(run)
	if run.Waiting != "" {
		a.section(terminal.Yellow, "Waiting", run.Waiting)
	}
	if run.Error != "" {
		a.section(terminal.Red, "Error", run.Error)
	}
	if run.Diff != nil || run.State == lifecycle.Succeeded {
		a.section(terminal.Bold, fmt.Sprintf("Changes: %s; %d unchanged", findings(run.Run), run.Changes.Resources().Same), "")
	}
	if run.Diff != nil {
		a.printDiff(run)
	}
	if len(run.Phases) > 0 {
		phases := make([]string, len(run.Phases))
		for i, phase := range run.Phases {
			phases[i] = fmt.Sprintf("%s %.1fs", phase.Phase, phase.Seconds)
		}
		a.section(terminal.Bold, "Phases", strings.Join(phases, ", "))
	}
	a.section(terminal.Bold, "Timeline, from "+when(run.Created), "")
	for _, event := range run.Events {
		a.printf("  %7.1fs  %s", event.At.Sub(run.Created).Seconds(), terminal.Line(event.Text))
	}
}
