package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// runFilter is the flags that narrow a list of runs.
type runFilter struct {
	states, operations []string
	commit             string
}

func (f *runFilter) flags(command *cobra.Command) {
	states, operations := asWords(protocol.RunStates), asWords(protocol.RunOperations)
	flags := command.Flags()
	flags.StringSliceVar(&f.states, "state", nil, "list only the runs in these `STATES`: "+alternatives(states))
	flags.StringSliceVar(&f.operations, "operation", nil, "list only the runs of these `OPERATIONS`: "+alternatives(operations))
	flags.StringVar(&f.commit, "commit", "", "list only the runs of the commit whose `SHA` begins with these 4 or more characters")
	_ = command.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp))
	_ = command.RegisterFlagCompletionFunc("operation", cobra.FixedCompletions(operations, cobra.ShellCompDirectiveNoFileComp))
}

func (f runFilter) given() bool { return len(f.states)+len(f.operations)+len(f.commit) > 0 }

func (f runFilter) check() error {
	if f.commit != "" && !lifecycle.IsAbbreviation(f.commit) {
		return usage("--commit takes the first 4 to 40 characters of a SHA, not %q; `git rev-parse` prints the SHA of a branch or tag", f.commit)
	}
	if err := checkWords("a run's state", f.states, asWords(protocol.RunStates)); err != nil {
		return err
	}
	return checkWords("an operation", f.operations, asWords(protocol.RunOperations))
}

func (f runFilter) query() []string {
	return []string{"state", strings.Join(f.states, ","), "operation", strings.Join(f.operations, ","), "commit", f.commit}
}

func checkWords(what string, given, known []string) error {
	for _, word := range given {
		if !slices.Contains(known, word) {
			return usage("%q is not %s; %s", word, what, config.Suggest(word, known, "choose "+alternatives(known)))
		}
	}
	return nil
}

func asWords[S ~string](values []S) []string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = string(value)
	}
	return words
}
