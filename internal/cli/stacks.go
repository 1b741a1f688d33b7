package cli

import (
	"encoding/json"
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

func (a *app) stacksCommand() *cobra.Command {
	return &cobra.Command{
		Use: "stacks", Short: "List the stacks, with the state and deployed commit of each", Args: arguments(0, 0),
		Long: "List the stacks, with the commit that each has deployed and its runs that have not ended. Each\n" +
			"has every state that it is in, the most pressing first, as in \"rejected, drifted, paused\". To\n" +
			"learn why, run `stackrun explain STACK`.",
		Example: "  stackrun stacks\n  stackrun stacks --json | jq -r '.[] | select(.state != \"ok\") | .name'",
		RunE: func(command *cobra.Command, _ []string) error {
			stacks, err := get[[]protocol.Stack](command.Context(), a, "/stacks")
			if err != nil {
				return err
			}
			return show(a, stacks, func() {
				a.printStacks(stacks)
				// A missing or stale stack is most often down to its repository.
				repositories, _ := get[[]protocol.Repository](command.Context(), a, "/repositories")
				for _, repository := range repositories {
					printRepositoryProblems(a.warn, repository)
				}
			})
		},
	}
}

func (a *app) printStacks(stacks []protocol.Stack) {
	if len(stacks) == 0 {
		a.printf("No stacks yet. Push a repository that has a stackrun.yaml; `stackrun init` writes one.")
		return
	}
	rows := [][]string{{"STACK", "STATE", "COMMIT", "REPOSITORY", "FOLLOWS", "OPEN RUNS"}}
	for _, s := range stacks {
		if s.Removed {
			s.Follows = "nothing (removed)"
		}
		rows = append(rows, []string{s.Name, stackStates(s), commit(s.Commit), s.Repository, s.Follows, strings.Join(s.OpenRuns, " ")})
	}
	a.table(rows)
	a.printStackNotes(stacks)
}

// printStackNotes says what the table has no room for: the freezes, and who has an old secret.
func (a *app) printStackNotes(stacks []protocol.Stack) {
	frozen, stale := map[string][]string{}, map[string][]string{}
	var unchecked []string
	for _, s := range stacks {
		if s.Unchecked {
			unchecked = append(unchecked, s.Name)
		}
		if s.Frozen != nil {
			frozen[s.Frozen.String()] = append(frozen[s.Frozen.String()], s.Name)
		}
		for _, secret := range s.StaleSecrets {
			stale[secret] = append(stale[secret], s.Name)
		}
	}
	for _, freeze := range slices.Sorted(maps.Keys(frozen)) {
		a.section(terminal.Yellow, "Frozen: "+stackList(frozen[freeze]), freeze)
	}
	for _, secret := range slices.Sorted(maps.Keys(stale)) {
		a.section(terminal.Yellow, "An old version of secret "+secret+": "+stackList(stale[secret]), "`stackrun redeploy --stale` deploys the same code with the current one.")
	}
	if len(unchecked) > 0 {
		a.section(terminal.Yellow, "Secrets not checked: "+stackList(unchecked), "They cannot be read just now, so these stacks may have an old version of one.")
	}
}

func (a *app) printInputs(inputs []protocol.Input) {
	for _, input := range inputs {
		text := "Input " + input.Key + " is not set"
		if wanted := input.Wanted; wanted != nil {
			text = fmt.Sprintf("Input %s is %s, %s at %s", input.Key, wanted.Value, input.Origin(), lifecycle.Moment(wanted.At))
		}
		if input.Pending() {
			text += ". The stack still runs with " + lifecycle.SpellValues(map[string]string{input.Key: input.Deployed})
		}
		a.printf("%s.", text)
	}
}

func (a *app) explainCommand() *cobra.Command {
	return &cobra.Command{
		Use: "explain STACK", Short: "Say why the last push did or did not run a stack", Args: arguments(1, 1),
		Long: "Say why the last push did or did not run a stack, what its runs are waiting for, and which files\n" +
			"make it run when they change. Start here when a stack does not do what you expect.",
		Example: "  stackrun explain network/prod",
		RunE: func(command *cobra.Command, args []string) error {
			e, err := get[protocol.Explanation](command.Context(), a, "/explanation", "stack", args[0])
			if err != nil {
				return err
			}
			return show(a, e, func() { a.printExplanation(e) })
		},
	}
}

func (a *app) printExplanation(e protocol.Explanation) {
	follows, what := e.Stack.Follows+" of "+e.Stack.Repository, "Commit"
	if config.IsArtifactID(e.Stack.Follows) {
		follows = e.Stack.Follows + ", as " + e.Stack.Repository + " says"
	}
	if config.IsArtifactID(e.Commit) {
		what = "Artifact"
	}
	opening := append([]terminal.Span{plainf("%s ", e.Stack.Name)}, stackPhrase(e.Stack)...)
	a.print(append(opening, plainf(". It follows %s, in the folder %q.", follows, e.Stack.Dir))...)
	switch {
	case e.Run != nil && e.Commit == "":
		a.printf("It is to be destroyed: %s.", e.Reason)
		a.printRunLine(*e.Run)
	case e.Run != nil:
		a.printf("%s %s runs it: %s.", what, commit(e.Commit), e.Reason)
		a.printRunLine(*e.Run)
	case e.Commit != "":
		a.printf("%s %s did not run it: %s.", what, commit(e.Commit), e.Reason)
	default:
		a.printf("It does not run: %s.", e.Reason)
	}
	for _, run := range e.Open {
		if e.Run == nil || run.ID != e.Run.ID {
			a.printRunLine(run)
		}
	}
	a.printInputs(e.Stack.Inputs)
	for _, note := range e.Notes {
		a.printf("%s", note)
	}
	a.printWatching(e.Watching)
	a.printInterrupted(e.Stack)
	printRepositoryProblems(a.printf, e.Repository)
	if config.Problems(e.Repository.Problems).InSettings() {
		a.printf("The last good settings stay in force until you push a fix. Check it first with `stackrun validate`.")
	}
}

func (a *app) printWatching(w protocol.Watching) {
	if len(w.Watched) == 0 {
		return
	}
	a.printf("It runs when these change:")
	width := 0
	for _, watched := range w.Watched {
		width = min(max(width, len(watched.Path)), 50)
	}
	for _, watched := range w.Watched {
		a.printf("  %-*s  %s", width, watched.Path, watched.Why())
	}
	if len(w.Ignored) > 0 {
		a.printf("It ignores %s.", strings.Join(w.Ignored, ", "))
	}
}

func (a *app) outputsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "outputs STACK", Short: "Print a stack's outputs, with secrets masked", Args: arguments(1, 1),
		Long: "Print a stack's outputs as a JSON object, as they were after the last run that wrote to it. A\n" +
			"secret output is shown as \"[secret]\".",
		Example: "  stackrun outputs network/prod --json | jq -r .vpcId",
		RunE: func(command *cobra.Command, args []string) error {
			outputs, err := get[map[string]json.RawMessage](command.Context(), a, "/outputs", "stack", args[0])
			if err != nil {
				return err
			}
			// Outputs are JSON values, so this is also the form that reads best.
			return writeJSON(a.out, outputs)
		},
	}
}
