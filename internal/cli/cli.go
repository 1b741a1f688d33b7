// Package cli is the stackrun command. It owns the commands, their help and messages, and
// their exit codes. The manual's command reference is made from the help texts, so each
// has to stand by itself.
//
// It decides nothing about a run: commands reach an installation through its API, so that
// the CLI and the dashboard get the same answers. The exceptions are login and doctor,
// which use the person's AWS credentials; pulumi, which reads a stack's state; and local,
// which serves an installation itself. On this machine it reads the checkout, writes
// stackrun.yaml, its schema and the saved login, and starts git and pulumi.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// The exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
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

// app is what the commands share.
type app struct {
	in       io.Reader
	out, err io.Writer
	json     bool
	dir      string
	// connection is the installation that the command talks to, once it has chosen.
	connection *connection
	// began is true once the command line has been accepted.
	began bool
}

// Main runs the command with the given arguments, and returns its exit code.
func Main(args []string, in io.Reader, out, errOut io.Writer) int {
	a := &app{in: in, out: out, err: errOut}
	root := a.root()
	root.SetArgs(args)
	command, err := root.ExecuteContextC(context.Background())
	if err == nil {
		return 0
	}
	code := exitFailed
	if exit, ok := errors.AsType[*exitError](err); ok {
		code, err = exit.code, exit.err
	} else if answer, ok := errors.AsType[*protocol.Error](err); ok && !answer.Temporary() && answer.Status != http.StatusConflict {
		code = exitUsage
	} else if !a.began {
		code = exitUsage
		err = fmt.Errorf("%w\nSee `%s --help`", err, command.CommandPath())
	}
	if err != nil {
		terminal.Open(a.err).Print(terminal.Red.Of("stackrun:"), terminal.Plain.Of(" "+err.Error()))
	}
	return code
}

// version is set by the linker in a release.
var version string

// Version returns the version of this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); version == "" && ok {
		return info.Main.Version
	}
	return version
}

// arguments checks how many arguments a command got, and shows its form if that is wrong.
func arguments(least, most int) cobra.PositionalArgs {
	return func(command *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments; usage: %s", command.UseLine())
		}
		return nil
	}
}

// optionalArg returns an argument that may have been left out.
func optionalArg(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}
