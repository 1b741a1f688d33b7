package job

import (
	"context"
	"errors"
	"slices"
	"strings"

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
// it does not, an empty folder in the project is explained before it breaks a build.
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
		links, err := checkout.Links(ctx, r.checkoutDir(), env)
		for _, link := range links {
			if r.job.Dir == "." || strings.HasPrefix(link.Path, r.job.Dir+"/") {
				r.log.say("%q is a submodule, and is left empty. If the program needs it, set `submodules: true` in stackrun.yaml.", link.Path)
				break
			}
		}
		return err
	}
}
