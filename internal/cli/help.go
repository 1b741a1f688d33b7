package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// exampleRun stands for a run's ID in examples.
const exampleRun = "1j3kq8v0c2ab7xq4"

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{Use: use, Short: short}
	command.AddCommand(commands...)
	var examples []string
	for _, held := range commands {
		examples = append(examples, lifecycle.FirstLine(held.Example))
	}
	command.Example = indent(strings.Join(examples, "\n"))
	onlySubcommands(command)
	return command
}

// onlySubcommands makes a command show its help, and refuse any word that is not one of its commands.
func onlySubcommands(command *cobra.Command) {
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		return unknownCommand(command, args[0])
	}
}

func unknownCommand(parent *cobra.Command, word string) error {
	var names []string
	for _, command := range parent.Commands() {
		if command.IsAvailableCommand() {
			names = append(names, command.Name())
		}
	}
	return fmt.Errorf("unknown command %q for %q; %s", word, parent.CommandPath(), config.Suggest(word, names, "choose one of "+strings.Join(names, ", ")))
}

// addBuiltIns adds cobra's own commands now, so that they can be made like the others.
func addBuiltIns(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	examples := map[string]string{
		"bash":       "  source <(stackrun completion bash)",
		"zsh":        `  stackrun completion zsh > "${fpath[1]}/_stackrun"`,
		"fish":       "  stackrun completion fish > ~/.config/fish/completions/stackrun.fish",
		"powershell": "  stackrun completion powershell | Out-String | Invoke-Expression",
	}
	for _, command := range root.Commands() {
		switch command.Name() {
		case "help":
			command.Example = "  stackrun help watch\n  stackrun help secret set"
			command.Args = func(_ *cobra.Command, args []string) error {
				if found, rest, _ := root.Find(args); len(rest) > 0 && found.HasSubCommands() {
					return unknownCommand(found, rest[0])
				}
				return nil
			}
		case "completion":
			command.Short = "Print a script that lets your shell complete commands, stacks and runs"
			command.Example = strings.Join([]string{examples["bash"], examples["zsh"], examples["fish"]}, "\n")
			onlySubcommands(command)
			for _, shell := range command.Commands() {
				shell.Example = examples[shell.Name()]
			}
		}
	}
}

func suggestFlag(command *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	var names []string
	command.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	if hint := config.Suggest(unknown.GetSpecifiedName(), names, ""); hint != "" {
		return fmt.Errorf("%w; %s", err, strings.ReplaceAll(hint, ` "`, ` "--`))
	}
	return err
}

func operationNames() []string { return asWords(lifecycle.Operations) }

// operationSynonyms are what other tools call the operations.
var operationSynonyms = map[string]lifecycle.Operation{
	"apply": lifecycle.Up, "deploy": lifecycle.Up, "update": lifecycle.Up,
	"plan": lifecycle.Preview, "diff": lifecycle.Preview, "delete": lifecycle.Destroy, "down": lifecycle.Destroy,
}

func unknownOperation(stack, word string) error {
	if slices.Contains(operationNames(), stack) {
		return usage("%q is not an operation; the stack comes first: `stackrun run %s %s`", word, word, stack)
	}
	meant := word
	if operation, known := operationSynonyms[strings.ToLower(word)]; known {
		meant = string(operation)
	}
	problem := fmt.Sprintf("%q is not an operation; choose %s", word, alternatives(operationNames()))
	if hint := config.Suggest(meant, operationNames(), ""); hint != "" {
		problem += "\n" + strings.Replace(hint, "did", "Did", 1)
	}
	return usage("%s", problem)
}

// alternatives joins words as in "a, b or c".
func alternatives(words []string) string {
	last := len(words) - 1
	if last < 1 {
		return strings.Join(words, "")
	}
	return strings.Join(words[:last], ", ") + " or " + words[last]
}

// checkStack fails, with the API's suggestion, if there is no stack of that name.
func (a *app) checkStack(ctx context.Context, name string) error {
	_, err := get[protocol.Explanation](ctx, a, "/explanation", "stack", name)
	return err
}
