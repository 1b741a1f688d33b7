package workspace

import (
	"bytes"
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
// A command can print a secret before it exports it. So if the stage may export one, what it
// prints is held back until it has ended, and only then masked and logged.
func (w *Workspace) Hooks(ctx context.Context, stage config.Stage, more ...string) error {
	commands := w.Setup.Hooks[stage]
	if len(commands) == 0 {
		return nil
	}
	if err := w.selectForHooks(ctx); err != nil {
		return err
	}
	output := w.newOutput()
	output.beforeWrite = w.maskExportsSoFar()
	var err error
	if w.mayExportSecrets(ctx, commands) {
		if err := output.hold(w.Dir); err != nil {
			return err
		}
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
	plain, secret := filepath.Join(w.Dir, "exports"), w.secretExports()
	if err := errors.Join(os.WriteFile(plain, nil, 0o600), os.WriteFile(secret, nil, 0o600)); err != nil {
		return err
	}
	output.mark()
	err := run(ctx, w.Source.ProjectDir, slices.Concat(w.Pulumi.Environ(), env, []string{envExports + "=" + plain, envSecretExports + "=" + secret}), command, output)
	// A hook that failed may have printed a secret that it had exported.
	return errors.Join(err, w.takeExports(plain, false), w.takeExports(secret, true))
}

func (w *Workspace) secretExports() string { return filepath.Join(w.Dir, "secret-exports") }

// mayExportSecrets reports whether some commands, or any script in the repository, name the
// file for that. Other hooks keep their live output, which a long one needs.
func (w *Workspace) mayExportSecrets(ctx context.Context, commands []string) bool {
	if strings.Contains(strings.Join(commands, " "), envSecretExports) {
		return true
	}
	if w.namesSecretExports == nil {
		w.namesSecretExports = new(w.Source.MayMention(ctx, envSecretExports))
	}
	return *w.namesSecretExports
}

// maskExportsSoFar returns what masks the secrets of a hook that is still running. A program
// from outside the repository can export one with no sign of it beforehand.
func (w *Workspace) maskExportsSoFar() func() {
	var known []byte
	return func() {
		data, _ := os.ReadFile(w.secretExports())
		if bytes.Equal(data, known) {
			return
		}
		known = data
		variables, _ := parseExports(string(data[:bytes.LastIndexByte(data, '\n')+1]), true)
		for _, v := range variables {
			w.Redactor.Add(v.value)
		}
	}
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
		if v.name == envAWSConfig && v.value != w.Getenv(envAWSConfig) {
			w.leaveAWSConfig()
		}
		w.Pulumi.Setenv(v.name, v.value)
	}
	return err
}
