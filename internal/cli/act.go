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
		Long: "Start a run without pushing a commit. OPERATION is preview, up, refresh, destroy or drift. The\n" +
			"run follows the stack's rules like any other, so it may wait for an approval or a deploy window.\n\n" +
			"A flag overrides the stack's setting of the same meaning, for this run only. stackrun refuses a\n" +
			"flag that does not apply to the operation.",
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
	command.Flags().BoolVar(&wait, "wait", false, "print the run's log, and exit with 1 unless the run succeeds")
	command.Flags().BoolVar(&yes, "yes", false, "do not ask for confirmation before a destroy")
	urgent.flags(command)
	flags := command.Flags()
	flags.StringArrayVar(&options.Targets, "target", nil, "limit the run to the resource with this `URN`, which may contain * and **; can be repeated")
	options.TargetDependents = flags.Bool("target-dependents", false, "also include the resources that depend on the targets")
	flags.StringArrayVar(&options.Replace, "replace", nil,
		"replace the resource with this `URN`; can be repeated"+onlyFor(config.RunOptions{Replace: []string{"*"}}))
	options.ContinueOnError = flags.Bool("continue-on-error", false,
		"continue with the other resources after one fails"+onlyFor(config.RunOptions{ContinueOnError: new(true)}))
	options.ExpectNoChanges = flags.Bool("expect-no-changes", false,
		"fail, before changing anything, if the plan has changes"+onlyFor(config.RunOptions{ExpectNoChanges: new(true)}))
	options.RunProgram = flags.Bool("run-program", false, "run the Pulumi program during a refresh or destroy too")
	options.Verbosity = flags.Int("verbosity", 0, "Pulumi's log level, from 0 to 9")
	options.Retries = flags.Int("retries", 0, "how many times to try again if the run fails, from 0 to 5")
	options.Backoff = flags.Duration("retry-backoff", 0, "how long to wait before the first retry; the wait doubles each time (default: the stack's retryBackoff)")
	return command
}

// onlyFor names the operations that accept an option, for the help of its flag.
func onlyFor(option config.RunOptions) string {
	var names []string
	for _, operation := range lifecycle.Operations {
		if lifecycle.KindOf(operation, "").Accepts(option) == nil {
			names = append(names, string(operation))
		}
	}
	return " (only for " + alternatives(names) + ")"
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
	a.warn("%s %s. Type the stack's name to continue:", what, stack)
	if answer, _ := bufio.NewReader(a.in).ReadString('\n'); strings.TrimSpace(answer) != stack {
		return usage("that is not the stack's name, so nothing was changed; run the command again and type %s", stack)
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

func (a *app) cancelCommand() *cobra.Command {
	return a.actionCommand("cancel", "Cancel a run, letting the resource operations in progress finish",
		"Cancel a run. One that is waiting ends at once. One that is running first finishes the resource\n"+
			"operations that Pulumi has begun, so that the state stays correct. Changes that it has already\n"+
			"made are not undone.")
}

func (a *app) approveCommand() *cobra.Command {
	return a.actionCommand("approve", "Approve the plan of a run that is awaiting approval",
		"Approve the plan of a run that is awaiting approval. Read the plan first with\n"+
			"`stackrun show RUN`. The run applies it once it has as many approvals as the stack's approvers\n"+
			"setting asks for.")
}

func (a *app) rejectCommand() *cobra.Command {
	return a.actionCommand("reject", "Reject the plan of a run that is awaiting approval",
		"Reject the plan of a run that is awaiting approval. The run ends without applying the plan.")
}

// actionCommand returns a command that does something to a run.
func (a *app) actionCommand(verb, short, long string) *cobra.Command {
	var plan int
	command := &cobra.Command{
		Use: verb + " RUN", Short: short, Long: long, Args: arguments(1, 1),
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
					a.printf("Run %s will stop once the resource operations in progress have finished.", run.ID)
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
		command.Flags().IntVar(&plan, "plan", 0, "act only if the run is still waiting with the plan of this `NUMBER`, so that you never answer a plan that you have not read")
	}
	return command
}
