package cli

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (a *app) runCommand() *cobra.Command {
	var wait, yes bool
	var options config.RunOptions
	var urgent emergency
	command := &cobra.Command{
		Use: "run STACK OPERATION", Short: "Start a preview, up, refresh, destroy or drift check by hand", Args: arguments(2, 2),
		Example: "  stackrun run network/prod preview --wait\n  stackrun run network/dev destroy --yes\n" +
			"  stackrun run app/prod up --emergency --reason 'checkout is down'",
		RunE: func(command *cobra.Command, args []string) (err error) {
			options.TargetDependents = given(command, "target-dependents", options.TargetDependents)
			options.ContinueOnError = given(command, "continue-on-error", options.ContinueOnError)
			options.ExpectNoChanges = given(command, "expect-no-changes", options.ExpectNoChanges)
			options.RunProgram = given(command, "run-program", options.RunProgram)
			options.Verbosity = given(command, "verbosity", options.Verbosity)
			options.Retries = given(command, "retries", options.Retries)
			options.Backoff = given(command, "retry-backoff", options.Backoff)
			request := protocol.NewRun{Stack: args[0], Operation: lifecycle.Operation(args[1]), Options: options}
			if request.Emergency, err = urgent.checked(); err != nil {
				return err
			}
			if !slices.Contains(lifecycle.Operations, request.Operation) {
				return unknownOperation(args[0], args[1])
			}
			if err := lifecycle.KindOf(request.Operation, "").Accepts(options); err != nil {
				return usage("%v", err)
			}
			if request.Operation == lifecycle.Destroy && !yes {
				// Nobody should have to type a wrong name twice to learn that it is wrong.
				if err := a.checkStack(command.Context(), request.Stack); err != nil {
					return err
				}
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
	urgent.flags(command)
	flags := command.Flags()
	flags.StringArrayVar(&options.Targets, "target", nil, "a URN to limit the run to; may be repeated, and may have * and **")
	options.TargetDependents = flags.Bool("target-dependents", false, "also take in what depends on the targets")
	flags.StringArrayVar(&options.Replace, "replace", nil, "a URN to replace; may be repeated")
	options.ContinueOnError = flags.Bool("continue-on-error", false, "go on with other resources after one fails")
	options.ExpectNoChanges = flags.Bool("expect-no-changes", false, "fail, before changing anything, if the plan is not empty")
	options.RunProgram = flags.Bool("run-program", false, "run the program in a refresh or destroy too")
	options.Verbosity = flags.Int("verbosity", 0, "Pulumi's log level, up to 9")
	options.Retries = flags.Int("retries", 0, "how often to try again after a failure, up to 5")
	options.Backoff = flags.Duration("retry-backoff", 0, "the pause before the first retry, which then doubles (default 30s)")
	return command
}

// given returns a flag's value, or nil if the flag was left out.
func given[T bool | int | time.Duration](command *cobra.Command, flag string, value *T) *T {
	if command.Flags().Changed(flag) {
		return value
	}
	return nil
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

// followRun copies a run's log until the run ends or needs a person, and returns the
// run. The retry of one that crashed counts in its place.
func (a *app) followRun(ctx context.Context, log io.Writer, id string) (protocol.RunDetail, error) {
	for {
		if err := a.copyLog(ctx, log, id, true); err != nil {
			return protocol.RunDetail{}, err
		}
		run, err := get[protocol.RunDetail](ctx, a, runPath(id))
		if err != nil || run.RetriedBy == "" {
			return run, err
		}
		a.warn("Run %s crashed, and run %s tries again.", id, run.RetriedBy)
		id = run.RetriedBy
	}
}

func (a *app) awaitRun(ctx context.Context, id string) error {
	log := a.out
	if a.json {
		log = a.err
	}
	run, err := a.followRun(ctx, log, id)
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
	var plan int
	command := &cobra.Command{
		Use: verb + " RUN", Short: short, Args: arguments(1, 1),
		Example: "  stackrun " + verb + " " + exampleRun,
		RunE: func(command *cobra.Command, args []string) error {
			path := runPath(args[0]) + "/" + verb
			if plan != 0 {
				path += "?plan=" + strconv.Itoa(plan)
			}
			run, err := send[protocol.Run](command.Context(), a, http.MethodPost, path, protocol.None{})
			if err != nil {
				return err
			}
			return show(a, run, func() {
				switch {
				case run.State == lifecycle.Running && verb == "cancel":
					a.printf("Run %s will stop once what is in flight has finished.", run.ID)
				case run.Waiting != "":
					a.printf("Run %s is %s: %s.", run.ID, run.State, run.Waiting)
				default:
					a.printf("Run %s is %s.", run.ID, run.State)
				}
			})
		},
	}
	if verb != "cancel" {
		command.Example += "\n" + command.Example + " --plan 2"
		command.Flags().IntVar(&plan, "plan", 0, "the number of the plan that you read; any other is refused")
	}
	return command
}
