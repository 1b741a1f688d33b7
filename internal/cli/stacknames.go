package cli

import (
	"context"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

// resolveStacks returns the stacks that some names and patterns stand for, each once and
// by name. One that stands for none is an error, so that a slip leaves no stack out unnoticed.
func (a *app) resolveStacks(ctx context.Context, args []string) ([]protocol.Stack, error) {
	if err := (config.Rights{{Stacks: args}}).Check(); err != nil {
		return nil, usage("%w", err)
	}
	stacks, err := get[[]protocol.Stack](ctx, a, "/stacks")
	if err != nil {
		return nil, err
	}
	names := make([]string, len(stacks))
	for i, stack := range stacks {
		names[i] = stack.Name
	}
	const listed = "`stackrun stacks` lists them"
	for _, arg := range args {
		switch {
		case slices.ContainsFunc(names, func(name string) bool { return standsFor([]string{arg}, name) }):
		case config.IsPattern(arg):
			return nil, usage("no stack matches %q, in which * stops at a slash; %s", arg, listed)
		default:
			return nil, usage("there is no stack %q; %s", arg, config.Suggest(arg, names, listed))
		}
	}
	return slices.DeleteFunc(stacks, func(stack protocol.Stack) bool { return !standsFor(args, stack.Name) }), nil
}

// standsFor reports whether one of some names and patterns matches a stack.
func standsFor(args []string, stack string) bool {
	return slices.ContainsFunc(args, func(arg string) bool { return config.Matches(arg, stack) })
}
