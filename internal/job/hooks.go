package job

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
	envDiff          = "STACKRUN_DIFF"
)

// hooks runs the commands of a stage. more are variables for them alone.
//
// A command can print a secret before it exports it. So what the stage prints is held back
// until it has ended, and only then masked and logged.
func (r *runner) hooks(ctx context.Context, stage config.Stage, more ...string) error {
	commands := r.setup().Hooks[stage]
	if len(commands) == 0 {
		return nil
	}
	if err := r.selectForHooks(ctx); err != nil {
		return err
	}
	output, err := r.holdOutput()
	if err != nil {
		return err
	}
	for _, command := range commands {
		step := fmt.Sprintf("hook %s: %s", stage, r.redactor.String(lifecycle.FirstLine(command)))
		_, _ = fmt.Fprintf(output, "stackrun: %s\n", step)
		r.tell(ctx, lifecycle.PhaseHooks, step)
		if err = r.hook(ctx, command, more, output); err != nil {
			break
		}
	}
	output.release()
	if err != nil {
		return fmt.Errorf("the %s hook failed: %w\n%s", stage, err, output.end())
	}
	return nil
}

func (r *runner) hook(ctx context.Context, command string, env []string, output *output) error {
	plain, secret := filepath.Join(r.dir, "exports"), filepath.Join(r.dir, "secret-exports")
	if err := errors.Join(os.WriteFile(plain, nil, 0o600), os.WriteFile(secret, nil, 0o600)); err != nil {
		return err
	}
	output.mark()
	err := run(ctx, r.projectDir(), slices.Concat(r.env, env, []string{envExports + "=" + plain, envSecretExports + "=" + secret}), command, output)
	// A hook that failed may have printed a secret that it had exported.
	return errors.Join(err, r.takeExports(plain, false), r.takeExports(secret, true))
}

// selectForHooks lets a hook's `pulumi` find the stack without naming it.
func (r *runner) selectForHooks(ctx context.Context) error {
	if r.selected == r.workspace {
		return nil
	}
	// Opening the state has shown in which encoding Pulumi has to write it.
	r.selected, r.env = r.workspace, r.workspace.Environ()
	if err := r.workspace.MakeCurrent(ctx); err != nil {
		return fmt.Errorf("selecting the stack for its hooks: %w", err)
	}
	return nil
}

// takeExports gives all that follows the variables that a hook has written to a file.
func (r *runner) takeExports(file string, secret bool) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	variables, err := parseExports(string(data), secret)
	if err != nil && secret {
		// Whatever was meant, none of it may show.
		for line := range strings.Lines(string(data)) {
			_, value, _ := strings.Cut(line, "=")
			r.redactor.Add(line, strings.Trim(value, "=\r\n"))
		}
	}
	for _, v := range variables {
		if secret {
			r.redactor.Add(v.value)
			r.exported = append(r.exported, v.value)
		}
		r.setenv(v.name, v.value)
	}
	return err
}

// setenv gives a variable to hooks and to Pulumi from now on.
func (r *runner) setenv(name, value string) {
	r.env = append(r.env, name+"="+value)
	r.workspace.Setenv(name, value)
}

// getenv returns the value that hooks and Pulumi get for a variable.
func (r *runner) getenv(name string) string {
	for _, variable := range slices.Backward(r.env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}

// find returns where a program is on their PATH, or "".
func (r *runner) find(program string) string {
	for _, dir := range filepath.SplitList(r.getenv("PATH")) {
		if exists(dir, program) {
			return filepath.Join(dir, program)
		}
	}
	return ""
}

// setup returns what is put in place around the program. A destroy that does without
// the stack's code has nothing to run hooks on.
func (r *runner) setup() config.Setup {
	setup := r.job.Settings.Setup
	if r.job.WithoutCode {
		setup.Hooks, setup.Install = nil, config.InstallNone
	}
	return setup
}
