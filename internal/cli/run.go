package cli

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

func (a *app) runCommand() *cobra.Command {
	var wait, yes bool
	var options config.RunOptions
	var urgent emergency
	var fix hotfix
	command := &cobra.Command{
		Use: "run STACK OPERATION", Short: "Start a preview, up, refresh, destroy, drift check or inventory by hand", Args: arguments(2, 2),
		Long: "Start a run without pushing a commit. OPERATION is preview, up, refresh, destroy, drift or\n" +
			"inventory, which only reads the state for `stackrun find` and `stackrun compare`. The run follows\n" +
			"the stack's rules like any other, so it may wait for an approval or a deploy window.\n\n" +
			"A flag overrides the stack's setting of the same meaning, for this run only. stackrun refuses a\n" +
			"flag that does not apply to the operation.\n\n" +
			"With --commit or --set, an up is a hotfix. It changes only that, skips promotion, and pins the\n" +
			"stack until its branch and inputs contain the fix, or until `stackrun unpin`.",
		Example: "  stackrun run network/prod preview --wait\n  stackrun run network/dev destroy --yes\n" +
			"  stackrun run network/prod drift --detailed-exit-code\n  stackrun run app/prod up --commit hotfix/checkout --emergency --reason 'checkout is down'",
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
			if err := fix.addTo(command, &request); err != nil {
				return err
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
			if run, err = a.awaitGit(command.Context(), run); err != nil {
				return err
			}
			if run.Commit == "" {
				return fmt.Errorf("the hotfix cannot run: %s", run.Error)
			}
			if wait || a.detailed {
				return a.awaitRun(command.Context(), run.ID)
			}
			return show(a, run, func() { a.printQueued(run) })
		},
	}
	command.Flags().BoolVar(&wait, "wait", false, "print the run's log, and exit with 1 unless the run succeeds")
	command.Flags().BoolVar(&yes, "yes", false, "do not ask for confirmation before a destroy")
	a.detailedFlag(command)
	urgent.flags(command)
	fix.flags(command)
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

// emergency is the pair of flags that lets a run pass what would make it wait.
type emergency struct {
	declared bool
	reason   string
}

func (e *emergency) flags(command *cobra.Command) {
	command.Flags().BoolVar(&e.declared, "emergency", false, "run first, without waiting for freezes, windows, promoteFrom or dependsOn; approval still applies (needs --reason)")
	command.Flags().StringVar(&e.reason, "reason", "", "why this is an emergency, for the audit trail and every notification channel")
}

func (e emergency) checked() (string, error) {
	reason := strings.TrimSpace(e.reason)
	if e.declared != (reason != "") {
		return "", usage("--emergency and --reason go together, since an emergency is recorded with its reason; give both or neither")
	}
	return reason, nil
}

func (a *app) printQueued(run protocol.Run) {
	a.printf("Run %s %s. Follow it with `stackrun logs -f %[1]s`.", run.ID, standing(run))
}
