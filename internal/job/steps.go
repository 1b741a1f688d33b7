package job

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/redact"
)

// runner holds one attempt's work.
type runner struct {
	api      *session
	job      protocol.Job
	redactor *redact.Redactor
	log      *runLog
	// dir holds the checkout and anything else that the attempt makes.
	dir string

	workspace *pulumi.Workspace
	// files is nil for a backend that only Pulumi can reach.
	files *backend.Stack
	// writers are this attempt's processes that take the lock.
	writers []lifecycle.Writer
	// creating holds the latest list of creates in flight that is yet to be sent.
	creating chan []lifecycle.Create
	report   *pulumi.Report
	outputs  json.RawMessage
}

func newRunner(api *session, job protocol.Job) *runner {
	redactor := redact.New(slices.Concat(
		slices.Collect(maps.Values(job.Secrets)), job.Masks, []string{job.Passphrase, job.Remote.Password, job.Token})...)
	log := &runLog{redactor: redactor, upload: func(ctx context.Context, chunk int, data []byte) error {
		return api.upload(ctx, protocol.ArtifactLog, chunk, data)
	}}
	return &runner{api: api, job: job, redactor: redactor, log: log, dir: workDir(job), creating: make(chan []lifecycle.Create, 1)}
}

// workDir is the same in each of a stack's runs, because paths find their way into
// plans and state, where another one would show as a change.
func workDir(job protocol.Job) string {
	name := fmt.Sprintf("%s-%.6x", path.Base(job.Stack), sha256.Sum256([]byte(job.Stack)))
	root := os.Getenv(protocol.EnvWorkDir)
	if root == "" {
		return filepath.Join(os.TempDir(), "stackrun", name)
	}
	// Runners that share a machine can meet, and only writers are kept apart by the slot.
	if !job.Operation.Writes() {
		name += "-" + job.Run
	}
	return filepath.Join(root, name)
}

func (r *runner) checkoutDir() string { return filepath.Join(r.dir, "repository") }

// step announces a step in the log and, if the API answers, in the timeline.
func (r *runner) step(ctx context.Context, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	r.log.say("%s", text)
	_, _ = r.api.tryProgress(ctx, lifecycle.Progress{Step: lifecycle.Clip(text, 200)})
}

// work takes the attempt from an empty folder to the end of its operation.
func (r *runner) work(ctx context.Context, stop context.CancelCauseFunc) error {
	job := r.job
	if err := r.open(ctx); err != nil {
		return err
	}
	if err := r.clearLocks(ctx); err != nil {
		return err
	}
	state, err := r.selectStack(ctx)
	if err != nil {
		return err
	}
	if err := r.workspace.Configure(ctx, job.Settings.Config, job.Secrets); err != nil {
		return fmt.Errorf("setting config: %w", err)
	}
	if err := r.checkCreates(ctx, state); err != nil {
		return err
	}
	r.step(ctx, "installing dependencies")
	if err := r.workspace.Install(ctx); err != nil {
		return fmt.Errorf("installing dependencies: %w", err)
	}
	if !job.Operation.Writes() {
		r.step(ctx, "pulumi %s", job.Operation)
		return r.operate(ctx, job.Operation)
	}
	operation, err := r.prepare(ctx, state)
	if err != nil {
		return err
	}
	return r.write(ctx, stop, state, operation)
}

// prepare returns what a writing run has to do, if nothing stands in its way.
func (r *runner) prepare(ctx context.Context, state pulumi.State) (func() error, error) {
	switch job := r.job; {
	case job.Repair.Restore != "":
		return r.prepareRestore(ctx, state)
	case job.Repair.Settle:
		return func() error { return r.settleCreates(ctx, state) }, nil
	}
	return func() error {
		if err := r.settleOthers(ctx, state); err != nil || r.job.Operation == lifecycle.Mend {
			return err
		}
		return r.operate(ctx, r.job.Operation)
	}, r.guard(ctx, state)
}

func (r *runner) open(ctx context.Context) (err error) {
	job := r.job
	r.step(ctx, "checking out %s", lifecycle.Short(job.Commit))
	if err := os.RemoveAll(r.dir); err != nil {
		return fmt.Errorf("clearing the work folder: %w", err)
	}
	for try := 1; ; try++ {
		err = checkout.Commit(ctx, r.checkoutDir(), inherited(os.Environ()), job.Remote, job.Commit, job.Ref)
		if err == nil {
			break
		}
		// A Git host's hiccup should not cost a run that then waits for a person.
		if try == 3 || !pause(ctx, time.Duration(try)*time.Second) || os.RemoveAll(r.dir) != nil {
			return fmt.Errorf("checking out %s: %w", lifecycle.Short(job.Commit), err)
		}
	}
	env := programEnv(os.Environ(), job)
	if job.AWSConfig != "" {
		file := filepath.Join(r.dir, "aws-config")
		if err := os.WriteFile(file, []byte(job.AWSConfig), 0o600); err != nil {
			return err
		}
		env = append(env, "AWS_CONFIG_FILE="+file)
	}
	options := pulumi.Options{Dir: filepath.Join(r.checkoutDir(), job.Dir), Stack: job.PulumiStack, Env: env, Log: r.log, Redactor: r.redactor}
	if job.Operation.Writes() {
		options.Announce, options.Creating = r.announce, r.noteCreating
	}
	if r.files, err = backend.Open(ctx, job.Backend, job.Project, job.PulumiStack, env); err != nil {
		return fmt.Errorf("opening the backend: %w", err)
	}
	r.workspace, err = pulumi.Open(ctx, options)
	return err
}

// write runs a writing operation, once stackrun knows that it is about to.
func (r *runner) write(ctx context.Context, stop context.CancelCauseFunc, state pulumi.State, operation func() error) error {
	saved, err := r.saveRestorePoint(ctx, state)
	if err != nil {
		return err
	}
	step := "pulumi " + string(r.job.Operation)
	if r.job.Operation == lifecycle.Mend {
		step = "mending the state"
	}
	directive, err := r.api.progress(ctx, lifecycle.Progress{Step: step, Writing: true, Checked: true, Saved: saved})
	switch {
	case refused(err):
		stop(errRevoked)
	case directive.Cancel:
		stop(errCancelled)
	}
	if err := errors.Join(err, context.Cause(ctx)); err != nil {
		return err
	}
	r.log.say("%s", step)
	err = operation()

	// Even a run that failed or was cancelled may have changed outputs.
	outputsCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	var outputsErr error
	if r.outputs, outputsErr = r.workspace.Outputs(outputsCtx); outputsErr != nil && err == nil {
		r.log.say("The outputs could not be read: %v", outputsErr)
	}
	return err
}

func (r *runner) operate(ctx context.Context, operation lifecycle.Operation) error {
	settings := r.job.Settings
	report, err := r.workspace.Run(ctx, operation, pulumi.Flags{
		Parallel: settings.Parallel, Refresh: settings.Refresh,
		Message: fmt.Sprintf("stackrun run %s at %s", r.job.Run, r.job.Commit),
	})
	r.report = &report
	return err
}

// encodeDiff gives up the properties of a diff that is too large to store, since
// the list of resources is what matters most.
func encodeDiff(diff change.Diff) []byte {
	encoded, _ := json.Marshal(diff)
	if len(encoded) > protocol.MaxArtifactSize {
		for i := range diff.Resources {
			diff.Resources[i].Properties = nil
		}
		encoded, _ = json.Marshal(diff)
	}
	return encoded
}
