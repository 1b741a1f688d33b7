// Package pulumi drives the Pulumi CLI through the Automation API. It is the only
// package that imports Pulumi's SDK. Every command names its stack, and all that
// leaves the package has had its secrets masked.
//
// Cancelling a context never costs a lock or a resource: a writing operation is
// interrupted once and then waited for, however long it takes. For that to hold
// the process must ignore SIGINT, as Pulumi then does too outside its engine,
// where the signal would kill it with the lock held.
package pulumi

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/redact"
)

// Options say which stack to work on, and how.
type Options struct {
	Dir   string
	Stack string
	// Env is the whole environment of Pulumi and the program.
	Env []string
	// Log receives Pulumi's output. It must be safe for concurrent use.
	Log      io.Writer
	Redactor *redact.Redactor
	// Announce is called before a process that takes the lock may begin.
	Announce func(ctx context.Context, pid int) error
	// Creating is called when a create begins or ends, with those in flight.
	Creating func([]lifecycle.Create)
}

// Workspace is one stack of a checked-out project. It is not safe for concurrent use.
type Workspace struct {
	options   Options
	command   *command
	workspace auto.Workspace
	stack     auto.Stack
}

// Open prepares to work on a stack, without touching its backend.
func Open(ctx context.Context, o Options) (*Workspace, error) {
	env := append(slices.Clip(o.Env),
		"PULUMI_SKIP_UPDATE_CHECK=true",
		// Where Pulumi.<stack>.yaml is not committed, each checkout would otherwise
		// make a new salt and encrypt the state anew.
		"PULUMI_FALLBACK_TO_STATE_SECRETS_MANAGER=true",
	)
	w := &Workspace{options: o, command: &command{env: env, log: o.Log, redactor: o.Redactor, announce: o.Announce}}
	version, err := w.cli(ctx, nil, "version")
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("pulumi is not on PATH; install it, or use a runner image that has it")
	} else if err != nil {
		return nil, err
	}
	if w.command.version, err = semver.ParseTolerant(version); err != nil {
		return nil, fmt.Errorf("`pulumi version` printed %q, which is no version; use a released build", version)
	}
	w.workspace, err = auto.NewLocalWorkspace(ctx, auto.WorkDir(o.Dir), auto.Pulumi(w.command))
	return w, err
}

// Version returns the CLI's version.
func (w *Workspace) Version() string { return w.command.version.String() }

// cli runs a command for which the Automation API would expose secrets.
func (w *Workspace) cli(ctx context.Context, stdin io.Reader, args ...string) (string, error) {
	stdout, _, _, err := w.command.Run(ctx, w.options.Dir, stdin, nil, nil, nil, args...)
	return stdout, plain(err)
}

// plain strips the Automation API's wrapping, which repeats all of the output.
func plain(err error) error {
	if exit, ok := errors.AsType[*exitError](err); ok {
		return exit
	}
	return err
}

// Select opens the stack and returns its state, if it exists.
func (w *Workspace) Select(ctx context.Context) (state State, exists bool, err error) {
	if state, err = w.State(ctx); err != nil && noSuchStack.MatchString(err.Error()) {
		return state, false, nil
	} else if err == nil {
		w.stack, err = auto.SelectStack(ctx, w.options.Stack, w.workspace)
	}
	return state, err == nil, plain(err)
}

var noSuchStack = regexp.MustCompile(`no stack named .* found`)

// Remove removes the stack. Pulumi refuses if it has resources.
func (w *Workspace) Remove(ctx context.Context) error {
	_, err := w.cli(ctx, nil, "stack", "rm", "--yes", "--stack", w.options.Stack)
	return err
}

// Create creates the stack and opens it.
func (w *Workspace) Create(ctx context.Context) (err error) {
	w.stack, err = auto.NewStack(ctx, w.options.Stack, w.workspace)
	return plain(err)
}

// UseBackend points the commands that follow at another backend.
func (w *Workspace) UseBackend(url string) {
	w.command.env = append(w.command.env, "PULUMI_BACKEND_URL="+url)
}

// Install installs the program's dependencies. Plugins are left to the engine,
// which fetches the ones that it does not find.
func (w *Workspace) Install(ctx context.Context) error {
	return plain(w.workspace.Install(ctx, &auto.InstallOptions{NoPlugins: true}))
}

// InstallPack installs the dependencies of the policy pack in a folder.
func (w *Workspace) InstallPack(ctx context.Context, dir string) error {
	_, _, _, err := w.command.Run(ctx, dir, nil, nil, nil, nil, "install", "--no-plugins")
	return plain(err)
}

// Configure lays config over the stack's own file, in the checkout only.
func (w *Workspace) Configure(ctx context.Context, values map[string]config.Value, secrets map[string]string) error {
	type setting struct {
		Value  string          `json:"value"`
		Object json.RawMessage `json:"objectValue,omitempty"`
	}
	settings := map[string]setting{}
	for key, value := range values {
		if value.JSON != nil {
			settings[key] = setting{string(value.JSON), value.JSON}
		} else if value.Secret == "" {
			settings[key] = setting{Value: value.Text}
		}
	}
	if len(settings) > 0 {
		encoded, _ := json.Marshal(settings)
		if err := w.stack.SetAllConfigJson(ctx, string(encoded), nil); err != nil {
			return plain(err)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if name := values[key].Secret; name != "" {
			if err := w.setSecret(ctx, secrets[name], "--", key); err != nil {
				return err
			}
		}
		for _, nested := range values[key].Nested {
			if err := w.setSecret(ctx, secrets[nested.Secret], "--path", "--", rootPath(key)+nested.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// rootPath writes a config key as the start of a property path, in which a dot
// would mean nesting.
func rootPath(key string) string {
	name := key[strings.Index(key, ":")+1:]
	if !strings.ContainsAny(name, ".[") {
		return key
	}
	return key[:len(key)-len(name)] + `["` + name + `"]`
}

// setSecret passes the value on standard input, where the Automation API would
// put it on a command line for every process on the machine to read.
func (w *Workspace) setSecret(ctx context.Context, value string, key ...string) error {
	// Pulumi strips one final line end, so the value gets one to lose.
	_, err := w.cli(ctx, strings.NewReader(value+"\n"),
		append([]string{"config", "set", "--secret", "--stack", w.options.Stack}, key...)...)
	return err
}
