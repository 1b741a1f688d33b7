package source

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"path/filepath"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// Pack is a policy pack, with the folder that it has been fetched into.
type Pack struct {
	config.Pack
	Dir string
}

// FetchPacks fetches the policy packs of a run that runs the program. One that cannot be had
// fails the run: going on without it would be a way to switch it off.
func (c *Checkout) FetchPacks(ctx context.Context) (packs []Pack, err error) {
	if len(c.Job.Policy.Packs) == 0 || !c.Kind().RunsProgram {
		return nil, nil
	}
	c.Step(ctx, lifecycle.PhaseInstall, "fetching the policy packs")
	roots := map[string]string{}
	if c.Job.Merge == nil && c.Job.PolicyCommit == c.Commit {
		roots[" "] = c.Root
	}
	for _, pack := range c.Job.Policy.Packs {
		dir := pack.Path
		if !path.IsAbs(dir) {
			dir, err = c.fetchPack(ctx, pack, roots)
		}
		if err != nil {
			return nil, fmt.Errorf("policy pack %s: %w", pack.Path, err)
		}
		packs = append(packs, Pack{pack, dir})
	}
	return packs, nil
}

// fetchPack checks a pack out. roots holds the checkouts so far.
func (c *Checkout) fetchPack(ctx context.Context, pack config.Pack, roots map[string]string) (string, error) {
	source := pack.Repository + " " + pack.Ref
	if roots[source] == "" {
		remote, revision := c.Job.Remote, c.Job.PolicyCommit
		if pack.Repository != "" {
			remote, revision = c.Job.PackRemotes[pack.Repository], pack.Ref
		}
		roots[source] = filepath.Join(c.Dir, fmt.Sprint("policy-source-", len(roots)))
		err := persist(ctx, roots[source], func() error {
			return checkout.Revision(ctx, roots[source], attempt.Environ(), remote, cmp.Or(revision, "HEAD"))
		})
		if err != nil {
			return "", err
		}
	}
	return filepath.Join(roots[source], pack.Path), nil
}
