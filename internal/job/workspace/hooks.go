package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// The variables that name a hook's files.
const (
	envExports       = "STACKRUN_ENV"
	envSecretExports = "STACKRUN_SECRET_ENV"
	EnvDiff          = "STACKRUN_DIFF"
)

// Hooks runs the commands of a stage. more are variables for them alone.
//
// A command can print a secret before it exports it. So what the stage prints is held back
// until it has ended, and only then masked and logged.
func (w *Workspace) Hooks(ctx context.Context, stage config.Stage, more ...string) error {
	commands := w.Setup.Hooks[stage]
	if len(commands) == 0 {
		return nil
	}
	if err := w.selectForHooks(ctx); err != nil {
		return err
	}
	output, err := w.holdOutput()
	if err != nil {
		return err
	}
	for _, command := range commands {
		step := fmt.Sprintf("hook %s: %s", stage, w.Redactor.String(lifecycle.FirstLine(command)))
		_, _ = fmt.Fprintf(output, "stackrun: %s\n", step)
		w.Tell(ctx, lifecycle.PhaseHooks, step)
		err = w.hook(ctx, command, more, output)
		if err != nil {
			break
		}
	}
	output.release()
	if err != nil {
		return fmt.Errorf("the %s hook failed: %w\n%s", stage, err, output.end())
	}
	return nil
}

func (w *Workspace) hook(ctx context.Context, command string, env []string, output *output) error {
	plain, secret := filepath.Join(w.Dir, "exports"), filepath.Join(w.Dir, "secret-exports")
	if err := errors.Join(os.WriteFile(plain, nil, 0o600), os.WriteFile(secret, nil, 0o600)); err != nil {
		return err
	}
	output.mark()
	err := run(ctx, w.Source.ProjectDir, slices.Concat(w.Pulumi.Environ(), env, []string{envExports + "=" + plain, envSecretExports + "=" + secret}), command, output)
	// A hook that failed may have printed a secret that it had exported.
	return errors.Join(err, w.takeExports(plain, false), w.takeExports(secret, true))
}

// selectForHooks lets a hook's `pulumi` find the stack without naming it.
func (w *Workspace) selectForHooks(ctx context.Context) error {
	if w.selected {
		return nil
	}
	w.selected = true
	if err := w.Pulumi.MakeCurrent(ctx); err != nil {
		return fmt.Errorf("selecting the stack for its hooks: %w", err)
	}
	return nil
}

// takeExports gives all that follows the variables that a hook has written to a file.
func (w *Workspace) takeExports(file string, secret bool) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	variables, err := parseExports(string(data), secret)
	if err != nil && secret {
		// Whatever was meant, none of it may show.
		for line := range strings.Lines(string(data)) {
			_, value, _ := strings.Cut(line, "=")
			w.Redactor.Add(line, strings.Trim(value, "=\r\n"))
		}
	}
	for _, v := range variables {
		if secret {
			w.Redactor.Add(v.value)
			w.Exported = append(w.Exported, v.value)
		}
		w.Pulumi.Setenv(v.name, v.value)
	}
	return err
}
