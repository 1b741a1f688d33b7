package cli

import (
	"context"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// completionTimeout is how long a shell may stand still. It allows for a function's cold start.
const completionTimeout = 2 * time.Second

// choice is a word that may come next, with what a shell shows beside it.
type choice struct{ word, about string }

// chooser lists the choices after args. Where it cannot, there are none.
type chooser func(ctx context.Context, a *app, command *cobra.Command, args []string) []choice

// choosers are found by the word that stands for an argument in a command's Use.
var choosers = map[string]chooser{
	"STACK": chooseStack, "RUN": chooseRun, "OPERATION": chooseOperation, "REPOSITORY": chooseRepository,
	"RUN|STACK": chooseAwaiting,
}

// addCompletions has a command, and all under it, complete what its Use names.
func (a *app) addCompletions(command *cobra.Command) {
	for _, sub := range command.Commands() {
		a.addCompletions(sub)
	}
	if command.ValidArgsFunction != nil || command.HasSubCommands() {
		return
	}
	words := strings.Fields(command.Use)[1:]
	command.ValidArgsFunction = func(command *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		word := optionalArg(words, len(args))
		if n := len(words); word == "" && n > 0 && strings.HasSuffix(words[n-1], "...") {
			word = words[n-1]
		}
		word = strings.Trim(word, "[].")
		switch {
		case word == "FILE":
			return nil, cobra.ShellCompDirectiveDefault
		case choosers[word] == nil:
			return nil, cobra.ShellCompDirectiveNoFileComp
		default:
			return a.completion(choosers[word])(command, args, typed)
		}
	}
}

// shellSafe matches the words that no shell would expand.
var shellSafe = regexp.MustCompile(`^[\pL\pN_./-]+$`)

// completion makes a chooser quick and silent, and what it lists safe for a shell.
func (a *app) completion(choose chooser) cobra.CompletionFunc {
	return func(command *cobra.Command, args []string, typed string) (words []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(command.Context(), completionTimeout)
		defer cancel()
		for _, c := range choose(ctx, &app{out: io.Discard, err: io.Discard, dir: a.dir}, command, args) {
			if strings.HasPrefix(c.word, typed) && shellSafe.MatchString(c.word) {
				words = append(words, cobra.CompletionWithDesc(c.word, terminal.Line(c.about)))
			}
		}
		return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func chooseStack(ctx context.Context, a *app, _ *cobra.Command, _ []string) (choices []choice) {
	stacks, _ := get[[]protocol.Stack](ctx, a, "/stacks")
	for _, stack := range stacks {
		choices = append(choices, choice{stack.Name, stackStates(stack)})
	}
	return choices
}

func chooseRepository(ctx context.Context, a *app, _ *cobra.Command, _ []string) (choices []choice) {
	repositories, _ := get[[]protocol.Repository](ctx, a, "/repositories")
	for _, repository := range repositories {
		choices = append(choices, choice{repository.Name, "at " + commit(repository.Head)})
	}
	return choices
}

func chooseOperation(context.Context, *app, *cobra.Command, []string) (choices []choice) {
	about := map[lifecycle.Operation]string{
		lifecycle.Preview: "show what an up would change", lifecycle.Up: "deploy", lifecycle.Refresh: "update the state to match the cloud",
		lifecycle.Destroy: "delete every resource", lifecycle.Drift: "compare the state with the cloud",
		lifecycle.Inventory: "read the state for find and compare",
	}
	for _, operation := range lifecycle.Operations {
		choices = append(choices, choice{string(operation), about[operation]})
	}
	return choices
}

// chooseRun lists the newest runs that the command can take, of the stack in args if there is one.
func chooseRun(ctx context.Context, a *app, command *cobra.Command, args []string) (choices []choice) {
	const most = 30
	runs, _ := get[[]protocol.Run](ctx, a, "/runs", "stack", optionalArg(args, 0), "limit", "100")
	for _, run := range runs {
		if len(choices) < most && appliesTo(command.Name(), run) {
			choices = append(choices, choice{run.ID, string(run.Operation) + " of " + run.Stack + ", " + run.Word()})
		}
	}
	return choices
}

// chooseAwaiting lists the runs that await approval and their stacks, unless args has either.
func chooseAwaiting(ctx context.Context, a *app, _ *cobra.Command, args []string) (choices []choice) {
	runs, _ := get[[]protocol.Run](ctx, a, "/runs", "state", string(lifecycle.AwaitingApproval))
	for _, run := range runs {
		if !slices.Contains(args, run.ID) && !slices.Contains(args, run.Stack) {
			choices = append(choices, choice{run.ID, string(run.Operation) + " of " + run.Stack}, choice{run.Stack, run.Changes.String()})
		}
	}
	return choices
}

func appliesTo(command string, run protocol.Run) bool {
	switch command {
	case "cancel":
		return !run.State.Final()
	case "rollback":
		return run.Operation == lifecycle.Up && run.State == lifecycle.Succeeded
	case "restore":
		return run.Operation.Writes() && run.State.Final()
	default:
		return true
	}
}
