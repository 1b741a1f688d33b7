package job

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// withoutOthersLFS lets a checkout pass that lacks only files of Git LFS which the stack is
// not known to use. A program that does open one fails.
func (r *runner) withoutOthersLFS(err error) error {
	unfetched, isLFS := errors.AsType[*checkout.Unfetched](err)
	if !isLFS || slices.ContainsFunc(unfetched.Files, r.watches()) {
		return err
	}
	r.warn("%v", err)
	return nil
}

// withSubmodules extends a checkout to its submodules if the stack asks for them. If
// it does not, each of their folders gets a link to nowhere, on which a program that
// archives or copies the folder fails. It would otherwise deploy it empty.
func (r *runner) withSubmodules(ctx context.Context, env []string, checkOut func() error) func() error {
	return func() error {
		if err := checkOut(); err != nil {
			return err
		}
		if r.job.Settings.Setup.Submodules {
			r.step(ctx, lifecycle.PhaseCheckout, "checking out submodules")
			return checkout.Submodules(ctx, r.checkoutDir(), env, r.job.Remote)
		}
		if !exists(r.checkoutDir(), ".gitmodules") {
			return nil
		}
		root, err := os.OpenRoot(r.checkoutDir())
		if err != nil {
			return err
		}
		defer root.Close()
		links, err := checkout.Links(ctx, r.checkoutDir(), env)
		watched := r.watches()
		for _, link := range links {
			if watched(link.Path) {
				r.log.say("%q is a submodule, and is not checked out. If the program needs it, set `submodules: true` in stackrun.yaml.", link.Path)
			}
			// A sparse checkout may lack the folder, and a warm one have the link.
			_ = root.Symlink("nowhere", path.Join(link.Path, "set-submodules-true-in-stackrun-yaml"))
		}
		return err
	}
}
