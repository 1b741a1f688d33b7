package stack

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// A program that builds one secret from another, such as a connection string from a
// password, gets a different text from the stand-in than the stand-in of the real result.
// Its preview would show a change that merging does not make. So the deployed code is
// previewed with the same stand-ins, and what it builds takes those places in the copy of
// the state. A difference that is left is the request's.

// HasStandIns reports whether the stack is a copy in which a change may be a false one.
func (s *Stack) HasStandIns() bool { return s.standIns.compares }

// swapped calls work with the deployed code at the checkout's path, which programs put
// into their resources.
func (s *Stack) swapped(work func() error) error {
	root, proposed, deployed := s.Source.Root, filepath.Join(s.Dir, "proposed"), filepath.Join(s.Dir, "deployed")
	if err := os.Rename(root, proposed); err != nil {
		return err
	}
	err := errors.Join(os.MkdirAll(deployed, 0o700), os.Rename(deployed, root))
	if err == nil {
		err = errors.Join(work(), os.Rename(root, deployed))
	}
	return errors.Join(err, os.Rename(proposed, root))
}

// fetchDeployed checks the deployed code out beside the request's. It has to come before
// any of the request's code runs, which could read the credential from Git's process.
func (s *Stack) fetchDeployed(ctx context.Context) {
	switch known := s.Job.StandIns.Deployed; {
	case known == nil:
		s.standIns.noDeployed = errors.New("stackrun does not know what is deployed")
	case known.Rotated != "":
		// With today's value it would hide a change that the next deploy does make.
		s.standIns.noDeployed = fmt.Errorf("the secret %s has changed since it was deployed", known.Rotated)
	default:
		job := s.Job
		job.Commit, job.Merge, job.Substitutes = known.Commit, nil, nil
		job.Dir, job.ConfigDir, job.Settings.Config = known.Dir, known.ConfigDir, known.Config
		job.KeepWarm = 0
		s.standIns.noDeployed = s.swapped(func() (err error) {
			s.standIns.deployed, err = source.Fetch(ctx, s.Aside(job), source.Options{Full: true})
			return err
		})
		if deployed := s.standIns.deployed; deployed != nil {
			// It is a part of the request's preview, and gets no more than that does.
			deployed.Job.Merge = s.Job.Merge
		}
	}
}

// WithDeployed calls work with the deployed code, on the same copy of the state and with the
// same stand-ins. Its config has been set.
func (s *Stack) WithDeployed(ctx context.Context, work func(deployed *Stack) error) error {
	own := s.standIns
	if own.noDeployed != nil {
		return own.noDeployed
	}
	s.Step(ctx, lifecycle.PhasePlan, "a secret differs, so the deployed code is previewed with the same stand-ins")
	err := s.swapped(func() error {
		w, err := s.For(ctx, own.deployed)
		if err != nil {
			return err
		}
		deployed := &Stack{
			Workspace: w, masks: s.masks, scratch: s.scratch,
			standIns: standIns{key: own.key, lock: own.lock, maker: own.maker, dataKeys: own.dataKeys, compares: true},
		}
		if err := errors.Join(deployed.replaceInConfig(ctx), s.storeUnprotected()); err != nil {
			return err
		}
		if _, _, err := w.Pulumi.Select(ctx); err != nil {
			return err
		}
		if err := deployed.Configure(ctx); err != nil {
			return err
		}
		return work(deployed)
	})
	return errors.Join(err, s.storeCopy())
}

// ChangesSecrets reports whether a saved plan changes a value that is or holds a secret.
func (s *Stack) ChangesSecrets(planFile string) (bool, error) {
	trial, err := s.standIns.state.Clone()
	if err != nil {
		return false, err
	}
	return trial.Adopt(planFile, s.standIns.key, s.masks.texts)
}

// Adopt takes those values from the deployed code's plan, and reports whether there were any.
func (s *Stack) Adopt(planFile string) (bool, error) {
	changed, err := s.standIns.state.Adopt(planFile, s.standIns.key, s.masks.texts)
	if err != nil || !changed {
		return false, err
	}
	return true, s.storeUnprotected()
}

// storeUnprotected lets the deployed code's preview get past a false replacement.
func (s *Stack) storeUnprotected() error {
	open, err := s.standIns.state.Clone()
	if err != nil {
		return err
	}
	open.Unprotect()
	return open.Store(s.scratch.Scratch, s.Job.Project, s.Job.Settings.ShortName())
}
