package source

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"

	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// withoutOthersLFS lets a checkout pass that lacks only files of Git LFS which the stack is
// not known to use. A program that does open one fails.
func (c *Checkout) withoutOthersLFS(err error) error {
	unfetched, isLFS := errors.AsType[*checkout.Unfetched](err)
	if !isLFS || slices.ContainsFunc(unfetched.Files, c.Watches()) {
		return err
	}
	c.Warn("%v", err)
	return nil
}

// fetchSubmodules checks out the submodules if the stack asks for them. If it does not, each
// of their folders gets a link to nowhere, on which a program that archives or copies the
// folder fails. It would otherwise deploy it empty.
func (c *Checkout) fetchSubmodules(ctx context.Context) error {
	if c.Job.Settings.Setup.Submodules {
		c.Step(ctx, lifecycle.PhaseCheckout, "checking out submodules")
		return checkout.Submodules(ctx, c.Root, attempt.Environ(), c.Job.Remote)
	}
	if !Exists(c.Root, ".gitmodules") {
		return nil
	}
	root, err := os.OpenRoot(c.Root)
	if err != nil {
		return err
	}
	defer root.Close()
	links, err := checkout.Links(ctx, c.Root, attempt.Environ())
	watched := c.Watches()
	for _, link := range links {
		if watched(link.Path) {
			c.Log.Say("%q is a submodule, and is not checked out. If the program needs it, set `submodules: true` in stackrun.yaml.", link.Path)
		}
		// A sparse checkout may lack the folder, and a warm one have the link.
		_ = root.Symlink("nowhere", path.Join(link.Path, "set-submodules-true-in-stackrun-yaml"))
	}
	return err
}
