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
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/standin"
)

// work takes the attempt from an empty folder to the end of its operation.
func (r *runner) work(ctx context.Context, stop context.CancelCauseFunc) error {
	if r.job.Merge != nil && !sharesMachine() {
		// In local mode the launcher finds a task by its environment, so that stays readable.
		if err := conceal(); err != nil {
			return err
		}
	}
	err := r.pass(ctx, stop)
	if why := r.needsAll(err); why != "" && ctx.Err() == nil {
		r.step(ctx, lifecycle.PhaseCheckout, "starting again on a full checkout, as %s in the sparse one", why)
		if err := r.startOver(ctx); err != nil {
			return err
		}
		err = r.pass(ctx, stop)
	}
	return r.withScratchHint(err)
}

// pass goes through the steps once, with the cache open.
func (r *runner) pass(ctx context.Context, stop context.CancelCauseFunc) error {
	r.openCache(ctx)
	err := r.steps(ctx, stop)
	r.reportReads(err)
	early, stands := errors.AsType[*standstill](err)
	r.closeCache(err == nil || (stands && early.verdict == lifecycle.VerdictPlanned))
	return err
}

func (r *runner) steps(ctx context.Context, stop context.CancelCauseFunc) error {
	job := r.job
	if err := r.open(ctx); err != nil {
		return err
	}
	if err := errors.Join(r.mountFiles(), r.clearLocks(ctx)); err != nil {
		return err
	}
	if job.Repair.Restore != "" {
		damage, err := r.workspace.Damage(ctx)
		if err != nil {
			return fmt.Errorf("reading the state: %w", err)
		} else if damage != nil {
			return r.replaceDamaged(ctx, stop, damage)
		}
	}
	state, err := r.selectStack(ctx)
	if err != nil {
		return err
	}
	if err := r.checkCreates(ctx, state); err != nil {
		return err
	}
	r.recallSecrets(ctx, state)
	r.recallApplied(ctx, state)
	r.refers = job.Operation == lifecycle.Up && r.mayRefer(ctx, state)
	// The packs come first, as the credential that fetches them may not outlast a slow install.
	for _, step := range []func(context.Context) error{r.checkOutPacks, r.configure, r.install, r.installPacks} {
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
	if _, pending := state.Pending(); pending && job.Managed && job.Operation != lifecycle.Mend && job.ExpectedDigest == "" {
		// Settling changes the state, so it comes before anything is planned from that.
		if err := r.write(ctx, stop, state, "clearing up after an earlier run", func() error { return r.settleOthers(ctx, state) }); err != nil {
			return err
		}
		if state, err = r.workspace.State(ctx); err != nil {
			return err
		}
	}
	return r.change(ctx, stop, state)
}

func (r *runner) open(ctx context.Context) (err error) {
	job := r.job
	if name := job.Settings.Env["PULUMI_ACCESS_TOKEN"].Secret; slices.Contains(job.Withheld, name) && !job.Scratch {
		return stopped("its state cannot be opened without the secret %s, which pull requests do not get; "+
			"the operator can list that under previewSecrets of profile %s", name, job.Settings.Profile)
	}
	if err := r.checkOutOrSubstitute(ctx); err != nil {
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
	return r.openWorkspace(ctx, env)
}

func (r *runner) openWorkspace(ctx context.Context, env []string) (err error) {
	job := r.job
	options := pulumi.Options{
		Dir: r.projectDir(), Stack: job.PulumiStack, Version: job.Settings.Setup.PulumiVersion, SecretsProvider: job.Settings.SecretsProvider,
		Env: env, Log: r.log, Redactor: r.redactor, Files: r.files,
		// Pulumi uploads the whole state twice for each step, which is what compressing is for.
		Compress: strings.HasPrefix(job.Backend, "s3://") && !job.Settings.Speed.Uncompressed && r.files != nil && !r.files.Flat(),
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
	values := map[string]string{}
	for _, name := range r.job.Withheld {
		values[name] = standin.Opaque(name)
	}
	missed := r.job.Settings
	if r.job.StandIns != nil {
		maps.Copy(values, r.job.StandIns.Secrets)
		r.standIns.count += len(r.job.StandIns.Secrets)
	}
	maps.Copy(values, r.job.Secrets)
	if r.scratch != nil {
		// The state has the same stand-ins, so the config's make no difference.
		missed.Config = nil
	}
	if names := slices.DeleteFunc(slices.Clone(r.job.Withheld), func(name string) bool { return !missed.Uses(name) }); len(names) > 0 {
		r.warn("this preview goes without the secret(s) %s, so what depends on them may show a false change or fail; "+
			"the operator can list them under previewSecrets", strings.Join(names, ", "))
	}
	if err := errors.Join(r.addEnvironments(), r.workspace.Configure(ctx, r.configFile(), r.job.Settings.Config, values)); err != nil {
		return fmt.Errorf("setting config: %w", err)
	}
	return nil
}
