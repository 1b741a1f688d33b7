package cli

import (
	"bufio"
	"context"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (a *app) runCommand() *cobra.Command {
	var wait, yes bool
	command := &cobra.Command{
		Use: "run STACK OPERATION", Short: "Start a preview, up, refresh or destroy by hand", Args: arguments(2, 2),
		Example: "  stackrun run network/prod preview --wait\n  stackrun run network/dev destroy --yes",
		RunE: func(command *cobra.Command, args []string) error {
			request := protocol.NewRun{Stack: args[0], Operation: lifecycle.Operation(args[1])}
			if !slices.Contains(lifecycle.Operations, request.Operation) {
				return usage("%q is not an operation; choose preview, up, refresh or destroy", args[1])
			}
			if request.Operation == lifecycle.Destroy && !yes {
				if err := a.confirm("A destroy deletes every resource of", request.Stack); err != nil {
					return err
				}
			}
			run, err := send[protocol.Run](command.Context(), a, http.MethodPost, "/runs", request)
			if err != nil {
				return err
			}
			if wait {
				return a.awaitRun(command.Context(), run.ID)
			}
			return show(a, run, func() { a.printf("Run %s is %s. Follow it with `stackrun logs -f %[1]s`.", run.ID, run.State) })
		},
	}
	command.Flags().BoolVar(&wait, "wait", false, "print the log, and exit with the run's result")
	command.Flags().BoolVar(&yes, "yes", false, "do not ask before a destroy")
	return command
}

// keyboard returns standard input if a person is at it.
func (a *app) keyboard() (*os.File, bool) {
	file, ok := a.in.(*os.File)
	return file, ok && term.IsTerminal(int(file.Fd()))
}

// confirm asks a person to agree to what is about to be done to a stack.
func (a *app) confirm(what, stack string) error {
	if _, present := a.keyboard(); !present {
		return usage("%s %s; add --yes to confirm", what, stack)
	}
	a.warn("%s %s. Type the stack's name to go on:", what, stack)
	if answer, _ := bufio.NewReader(a.in).ReadString('\n'); strings.TrimSpace(answer) != stack {
		return usage("that is not the stack's name, so nothing was changed")
	}
	return nil
}

func (a *app) awaitRun(ctx context.Context, id string) error {
	log := a.out
	if a.json {
		log = a.err
	}
	if err := a.copyLog(ctx, log, id, true); err != nil {
		return err
	}
	run, err := get[protocol.RunDetail](ctx, a, runPath(id))
	if err != nil {
		return err
	}
	if err := show(a, run, func() { a.printRunLine(run.Run) }); err != nil || run.State == lifecycle.Succeeded {
		return err
	}
	return errReported
}

// actionCommand returns a command that does something to a run.
func (a *app) actionCommand(verb, short string) *cobra.Command {
	return &cobra.Command{
		Use: verb + " RUN", Short: short, Args: arguments(1, 1),
		RunE: func(command *cobra.Command, args []string) error {
			run, err := send[protocol.Run](command.Context(), a, http.MethodPost, runPath(args[0])+"/"+verb, protocol.None{})
			if err != nil {
				return err
			}
			return show(a, run, func() {
				if run.State == lifecycle.Running {
					a.printf("Run %s will stop once what is in flight has finished.", run.ID)
				} else {
					a.printf("Run %s is %s.", run.ID, run.State)
				}
			})
		},
	}
}
