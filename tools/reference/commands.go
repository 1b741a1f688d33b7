package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stackrun/stackrun/internal/cli"
)

func commandsPage() string {
	p := newPage("Reference: commands", "internal/cli",
		"This page has what `stackrun help COMMAND` prints. [Scripts, CI and the API](../cli.md) covers exit codes, JSON,\n"+
			"and how a command finds its installation.")
	root := cli.Tree()
	var all []*cobra.Command
	for _, group := range root.Groups() {
		var rows [][]string
		for _, command := range commandsOf(root, group.ID) {
			rows = append(rows, []string{link(code(name(command)), name(command)), sentence(command.Short)})
			all = append(all, command)
		}
		p.table([]string{strings.TrimSuffix(group.Title, ":"), "What it does"}, rows)
	}
	p.block("Every command takes these flags:")
	p.flags(root.PersistentFlags())
	for _, command := range all {
		p.command(command)
	}
	return p.String()
}

// commandsOf returns the commands of a group, with "token create" and the like in place of "token".
func commandsOf(root *cobra.Command, group string) (commands []*cobra.Command) {
	for _, command := range root.Commands() {
		switch {
		case command.GroupID != group:
		case command.HasSubCommands():
			commands = append(commands, command.Commands()...)
		default:
			commands = append(commands, command)
		}
	}
	return commands
}

func name(command *cobra.Command) string {
	return strings.TrimPrefix(command.CommandPath(), command.Root().Name()+" ")
}

func (p *page) command(command *cobra.Command) {
	p.block("## " + name(command))
	p.block(code(strings.TrimSuffix(command.UseLine(), " [flags]")))
	p.block(sentence(cmp.Or(command.Long, command.Short)))
	// Help indents its examples.
	p.block("```sh" + strings.ReplaceAll("\n"+command.Example, "\n  ", "\n") + "\n```")
	p.flags(command.LocalNonPersistentFlags())
}

// unset are the defaults that mean only that a flag was not given.
var unset = []string{"", "false", "0", "0s", "[]"}

func (p *page) flags(flags *pflag.FlagSet) {
	var rows [][]string
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		form := strings.TrimSpace("--" + flag.Name + " " + strings.TrimSuffix(strings.TrimSuffix(value, "Array"), "Slice"))
		if flag.Shorthand != "" {
			form = "-" + flag.Shorthand + ", " + form
		}
		fallback := ""
		if !slices.Contains(unset, flag.DefValue) {
			fallback = code(strings.Trim(flag.DefValue, "[]"))
		}
		rows = append(rows, []string{code(form), fallback, prose(usage)})
	})
	if len(rows) > 0 {
		p.table([]string{"Flag", "Default", "Meaning"}, rows)
	}
}
