package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// manifests are the files that show that a pack has dependencies.
var manifests = []string{"package.json", "requirements.txt", "pyproject.toml", "go.mod"}

// checkOutPacks fetches the policy packs, and runs nothing of them. One that cannot be had
// fails the run: going on without it would be a way to switch it off.
func (r *runner) checkOutPacks(ctx context.Context) error {
	if len(r.job.Policy.Packs) == 0 || (r.job.Operation != lifecycle.Up && r.job.Operation != lifecycle.Preview) {
		return nil
	}
	r.step(ctx, lifecycle.PhaseInstall, "fetching the policy packs")
	r.packs = nil
	roots := map[string]string{}
	if r.job.Merge == nil && r.job.PolicyCommit == r.job.Commit {
		roots[" "] = r.checkoutDir()
	}
	for i, pack := range r.job.Policy.Packs {
		ready := pulumi.Pack{Path: pack.Path, Config: filepath.Join(r.dir, fmt.Sprintf("policy-%d.json", i))}
		err := os.WriteFile(ready.Config, []byte(cmp.Or(string(pack.Config), "{}")), 0o600)
		if err == nil && !path.IsAbs(pack.Path) {
			ready.Path, err = r.fetchPack(ctx, pack, roots)
		}
		if err != nil {
			return fmt.Errorf("policy pack %s: %w", pack.Path, err)
		}
		r.packs = append(r.packs, ready)
	}
	return nil
}

func whereabouts(pack config.Pack) string {
	if path.IsAbs(pack.Path) {
		return "the runner's image"
	}
	return cmp.Or(pack.Repository, "the default branch")
}

// fetchPack checks a pack out. roots holds the checkouts so far.
func (r *runner) fetchPack(ctx context.Context, pack config.Pack, roots map[string]string) (string, error) {
	source := pack.Repository + " " + pack.Ref
	if roots[source] == "" {
		remote, revision := r.job.Remote, r.job.PolicyCommit
		if pack.Repository != "" {
			remote, revision = r.job.PackRemotes[pack.Repository], pack.Ref
		}
		roots[source] = filepath.Join(r.dir, fmt.Sprint("policy-source-", len(roots)))
		err := r.persist(ctx, roots[source], func() error {
			return checkout.Revision(ctx, roots[source], inherited(os.Environ()), remote, cmp.Or(revision, "HEAD"))
		})
		if err != nil {
			return "", err
		}
	}
	return filepath.Join(roots[source], pack.Path), nil
}

// installPacks installs the dependencies of the packs that have been checked out. A hook
// may have built one in the meantime, so only now is a missing one known to be missing.
func (r *runner) installPacks(ctx context.Context) error {
	for i, ready := range r.packs {
		pack := r.job.Policy.Packs[i]
		if !exists(ready.Path, "") {
			return fmt.Errorf("policy pack %s: it is not in %s; correct its path", pack.Path, whereabouts(pack))
		}
		if path.IsAbs(pack.Path) || !slices.ContainsFunc(manifests, func(name string) bool { return exists(ready.Path, name) }) {
			continue
		}
		r.step(ctx, lifecycle.PhaseInstall, "installing the dependencies of the policy pack %s", pack.Path)
		if err := r.workspace.Install(ctx, ready.Path, r.apartFromWorkspace(ready.Path)); err != nil {
			return fmt.Errorf("policy pack %s: %w", pack.Path, err)
		}
	}
	return nil
}
