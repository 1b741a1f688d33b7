package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// The exit codes.
const (
	exitFailed  = 1
	exitUsage   = 2
	exitChanges = 3
)

// exitError is an error with its exit code. One without a cause has been printed already.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string { return fmt.Sprint(e.err) }

func usage(format string, args ...any) error {
	return &exitError{exitUsage, fmt.Errorf(format, args...)}
}

// errReported ends a command that has said what went wrong.
var errReported = &exitError{code: exitFailed}

// failure is an error in JSON. Its message has the same key as that of a run which failed.
type failure struct {
	Error    string `json:"error"`
	ExitCode int    `json:"exitCode"`
	Status   int    `json:"status,omitempty"`
}

// statusOf returns the HTTP status behind an error, or 0.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*protocol.Error](err); ok {
		return answer.Status
	}
	return 0
}

// fail prints the error that ends a command, and returns its exit code.
func (a *app) fail(err error) int {
	code := exitFailed
	if exit, ok := errors.AsType[*exitError](err); ok {
		code, err = exit.code, exit.err
	} else if protocol.Refused(err) && statusOf(err) != http.StatusConflict {
		code = exitUsage
	}
	if err == nil {
		return code
	}
	report := failure{err.Error(), code, statusOf(err)}
	if a.json && a.shown {
		_ = writeJSON(a.err, report)
		return code
	}
	terminal.Open(a.err).Print(terminal.Red.Of("stackrun:"), terminal.Plain.Of(" "+report.Error))
	_ = show(a, report, func() {})
	return code
}

// asksForJSON reports whether a command line has --json, however wrong the rest of it is.
func asksForJSON(args []string) bool {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	asked := flags.Bool("json", false, "")
	_ = flags.Parse(args)
	return *asked
}

func (a *app) detailedFlag(command *cobra.Command) {
	command.Flags().BoolVar(&a.detailed, "detailed-exit-code", false, "wait for the result, and exit with 3 instead of 0 if it has changes or drift")
}

// detailedExit ends a command whose runs have succeeded.
func (a *app) detailedExit(ctx context.Context, runs ...protocol.Run) error {
	if !a.detailed {
		return nil
	}
	for _, run := range runs {
		changed := run.Changed()
		// Only the diff has the changes of outputs, and those of a restore. Neither is drift.
		if !changed && run.Operation != lifecycle.Drift {
			detail, err := get[protocol.RunDetail](ctx, a, runPath(run.ID))
			if err != nil {
				return err
			}
			changed = detail.Diff != nil && !detail.Diff.Empty()
		}
		if changed {
			return &exitError{code: exitChanges}
		}
	}
	return nil
}
