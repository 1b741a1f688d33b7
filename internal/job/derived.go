package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// A program that builds one secret from another, such as a connection string from a
// password, gets a different text from the stand-in than the stand-in of the real result.
// Its preview would show a change that merging does not make. So the deployed code is
// previewed with the same stand-ins, and what it builds takes those places in the copy of
// the state. A difference that is left is the request's.

// maxAdoptions bounds the previews of the deployed code. It takes another for each
// resource in a chain whose false replacement hides the values below it.
const maxAdoptions = 4

func (r *runner) deployedDir() string { return filepath.Join(r.dir, "deployed") }

// withDeployed calls work with the deployed code at the checkout's path, which programs
// put into their resources.
func (r *runner) withDeployed(work func() error) error {
	aside := filepath.Join(r.dir, "proposed")
	if err := os.Rename(r.checkoutDir(), aside); err != nil {
		return err
	}
	err := errors.Join(os.MkdirAll(r.deployedDir(), 0o700), os.Rename(r.deployedDir(), r.checkoutDir()))
	if err == nil {
		err = errors.Join(work(), os.Rename(r.checkoutDir(), r.deployedDir()))
	}
	return errors.Join(err, os.Rename(aside, r.checkoutDir()))
}

// deployedRunner returns a runner of the deployed code, in the same folder and backend.
func (r *runner) deployedRunner() *runner {
	job, deployed := r.job, r.job.StandIns.Deployed
	job.Commit, job.Dir, job.ConfigDir, job.Settings.Config = deployed.Commit, deployed.Dir, deployed.ConfigDir, deployed.Config
	job.Settings.Speed.Sparse, job.KeepWarm = false, 0
	return &runner{
		api: r.api, job: job, redactor: r.redactor, log: r.log, dir: r.dir, commit: r.commit, scratch: r.scratch, earlier: r.earlier,
		env:      append(slices.Clone(r.env), "STACKRUN_COMMIT="+deployed.Commit),
		standIns: standIns{key: r.standIns.key, lock: r.standIns.lock, maker: r.standIns.maker, dataKeys: r.standIns.dataKeys},
	}
}

// fetchDeployed checks the deployed code out beside the request's. It has to come before
// any of the request's code runs, which could read the credential from Git's process.
func (r *runner) fetchDeployed(ctx context.Context) {
	switch known := r.job.StandIns.Deployed; {
	case known == nil:
		r.standIns.noDeployed = errors.New("stackrun does not know what is deployed")
	case known.Rotated != "":
		// With today's value it would hide a change that the next deploy does make.
		r.standIns.noDeployed = fmt.Errorf("the secret %s has changed since it was deployed", known.Rotated)
	default:
		deployed := r.deployedRunner()
		deployed.job.Merge = nil
		r.standIns.noDeployed = r.withDeployed(func() error { return deployed.fetch(ctx) })
	}
}

// adoptDerived previews again if the first preview, which ended with failure, changed
// secrets that the request does not.
func (r *runner) adoptDerived(ctx context.Context, state pulumi.State, failure error) error {
	// A false replacement of a protected resource fails the preview, which then saves no plan.
	if !r.standIns.compares || (failure != nil && !strings.Contains(pulumi.Unmasked(failure), "marked for protection")) {
		return failure
	}
	if failure == nil {
		trial, err := r.standIns.state.Clone()
		if err != nil {
			return err
		}
		if changes, err := trial.Adopt(r.planFile(), r.standIns.key, r.earlier.texts); err != nil || !changes {
			return err
		}
	}
	adopted := false
	err := r.standIns.noDeployed
	if err == nil {
		r.step(ctx, lifecycle.PhasePlan, "a secret differs, so the deployed code is previewed with the same stand-ins")
		err = r.withDeployed(func() (err error) {
			adopted, err = r.adoptFromDeployed(ctx)
			return err
		})
	}
	if err != nil {
		r.warn("a change of a secret value in this preview may be false, as the deployed code could not be previewed for comparison: %v", err)
	}
	if !adopted {
		return cmp.Or(context.Cause(ctx), failure)
	}
	if err := r.storeCopy(); err != nil {
		return err
	}
	r.step(ctx, lifecycle.PhasePlan, "previewing the request again")
	return r.runPreview(ctx, state)
}

func (r *runner) adoptFromDeployed(ctx context.Context) (adopted bool, err error) {
	deployed := r.deployedRunner()
	deployed.openCache(ctx)
	defer deployed.closeCache(false)
	if err := deployed.openWorkspace(ctx, deployed.env); err != nil {
		return false, err
	}
	if err := errors.Join(deployed.mountFiles(), deployed.replaceInConfig(ctx)); err != nil {
		return false, err
	}
	state, _, err := deployed.workspace.Select(ctx)
	for _, step := range []func(context.Context) error{deployed.configure, deployed.install, deployed.beforePlan} {
		if err == nil {
			err = step(ctx)
		}
	}
	for range maxAdoptions {
		if err == nil {
			err = r.storeUnprotected()
		}
		if err == nil {
			err = deployed.runPreview(ctx, state)
		}
		if err != nil {
			return adopted, err
		}
		changed, err := r.standIns.state.Adopt(r.planFile(), r.standIns.key, r.earlier.texts)
		if err != nil || !changed {
			return adopted, err
		}
		adopted = true
		if len(deployed.report.Diff.Unknowns()) == 0 {
			break
		}
	}
	return adopted, nil
}

func (r *runner) storeUnprotected() error {
	open, err := r.standIns.state.Clone()
	if err != nil {
		return err
	}
	open.Unprotect()
	return open.Store(r.scratch.Scratch, r.job.Project, r.job.Settings.ShortName())
}
