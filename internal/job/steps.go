package job

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// work takes the attempt from an empty folder to the end of its operation.
func (r *runner) work(ctx context.Context, stop context.CancelCauseFunc) error {
	r.openCache(ctx)
	err := r.steps(ctx, stop)
	r.reportReads()
	early, stands := errors.AsType[*standstill](err)
	r.closeCache(err == nil || (stands && early.verdict == lifecycle.VerdictPlanned))
	return r.withSparseHint(err)
}

func (r *runner) steps(ctx context.Context, stop context.CancelCauseFunc) error {
	job := r.job
	if err := r.open(ctx); err != nil {
		return err
	}
	if err := errors.Join(r.mountFiles(), r.clearLocks(ctx)); err != nil {
		return err
	}
	state, err := r.selectStack(ctx)
	if err != nil {
		return err
	}
	if err := r.checkCreates(ctx, state); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{r.configure, r.install, r.fetchPacks} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	switch {
	case job.Operation == lifecycle.Drift:
		r.step(ctx, lifecycle.PhasePlan, "pulumi refresh --preview-only")
		return r.operate(ctx, r.flags())
	case !job.Operation.Writes():
		r.step(ctx, lifecycle.PhasePlan, "pulumi preview")
		return r.preview(ctx, state)
	}
	if _, pending := state.Pending(); pending && job.Managed && job.Operation != lifecycle.Mend && job.Unmoved == "" {
		// Settling changes the state, so it comes before anything is planned from that.
		if err := r.write(ctx, stop, state, "clearing up after an earlier run", func() error { return r.settleOthers(ctx, state) }); err != nil {
			return err
		}
		if state, err = r.workspace.State(ctx); err != nil {
			return err
		}
	}
	operation, err := r.prepare(ctx, state)
	if err != nil {
		return err
	}
	step := "pulumi " + string(job.Operation)
	if job.Operation == lifecycle.Mend {
		step = "mending the state"
	}
	stages := map[lifecycle.Operation][2]config.Stage{
		lifecycle.Up: {config.BeforeApply, config.AfterApply}, lifecycle.Destroy: {config.BeforeDestroy, config.AfterDestroy},
	}[job.Operation]
	if err := r.hooks(ctx, stages[0]); err != nil {
		return err
	}
	if err := r.write(ctx, stop, state, step, operation); err != nil {
		return err
	}
	if err := r.hooks(ctx, stages[1]); err != nil || job.Purpose != lifecycle.Removal {
		return err
	}
	r.step(ctx, lifecycle.PhaseApply, "removing the empty stack")
	return r.workspace.Remove(ctx)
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
		return r.apply(ctx)
	}, r.guard(ctx, state)
}

func (r *runner) open(ctx context.Context) (err error) {
	job := r.job
	for _, variable := range []string{config.PassphraseVariable, "PULUMI_ACCESS_TOKEN"} {
		if name := job.Settings.Env[variable].Secret; slices.Contains(job.Withheld, name) && !job.Scratch {
			return stopped("its state cannot be opened without the secret %s, which pull requests do not get; "+
				"the operator can list that under previewSecrets of profile %s", name, job.Settings.Profile)
		}
	}
	if err := r.checkOut(ctx); err != nil {
		return err
	}
	r.watchReads()
	own, err := job.Env(filepath.Join(r.dir, "secrets"))
	if err != nil {
		return err
	}
	env := append(inherited(os.Environ()), own...)
	if job.AWSConfig != "" {
		file := filepath.Join(r.dir, "aws-config")
		if err := os.WriteFile(file, []byte(job.AWSConfig), 0o600); err != nil {
			return err
		}
		env = append(env, "AWS_CONFIG_FILE="+file)
	}
	if r.files, err = backend.Open(ctx, job.Backend, job.Project, job.PulumiStack, env); err != nil {
		return fmt.Errorf("opening the backend: %w", err)
	}
	if r.files != nil && r.files.Flat() {
		env = append(env, protocol.FlatLayoutEnv()...)
	}
	options := pulumi.Options{
		Dir: r.projectDir(), Stack: job.PulumiStack, Version: job.Settings.Setup.PulumiVersion, SecretsProvider: job.Settings.SecretsProvider,
		Env: env, Log: r.log, Redactor: r.redactor, Files: r.files,
		// Pulumi uploads the whole state twice for each step, which is what compressing is for.
		Compress: strings.HasPrefix(job.Backend, "s3://") && !job.Settings.Speed.Uncompressed && !r.files.Flat(),
	}
	if job.Operation.Writes() {
		options.Announce, options.Creating = r.announce, r.noteCreating
	}
	if r.workspace, err = pulumi.Open(ctx, options); err == nil {
		r.env = r.workspace.Environ()
	}
	return err
}

// configure sets the stack's config. A secret that is withheld gets a stand-in, as a
// program that lacks a value would not get far enough to show anything.
func (r *runner) configure(ctx context.Context) error {
	values := maps.Clone(r.job.Secrets)
	for _, name := range r.job.Withheld {
		if values == nil {
			values = map[string]string{}
		}
		values[name] = "withheld-from-previews"
	}
	if len(r.job.Withheld) > 0 {
		r.warn("this preview goes without the secret(s) %s, so what depends on them may show a false change or fail; "+
			"the operator can list them under previewSecrets", strings.Join(r.job.Withheld, ", "))
	}
	if err := errors.Join(r.addEnvironments(), r.workspace.Configure(ctx, r.job.Settings.Config, values)); err != nil {
		return fmt.Errorf("setting config: %w", err)
	}
	return nil
}
