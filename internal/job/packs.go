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

// fetchPacks gets the policy packs ready. One that cannot be had fails the run: going
// on without it would be a way to switch it off.
func (r *runner) fetchPacks(ctx context.Context) error {
	if len(r.job.Policy.Packs) == 0 || (r.job.Operation != lifecycle.Up && r.job.Operation != lifecycle.Preview) {
		return nil
	}
	r.step(ctx, lifecycle.PhaseInstall, "preparing the policy packs")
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
		if _, statErr := os.Stat(ready.Path); err == nil && statErr != nil {
			err = fmt.Errorf("it is not in %s; correct its path", whereabouts(pack))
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

// fetchPack checks a pack out and installs it. roots holds the checkouts so far.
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
	dir := filepath.Join(roots[source], pack.Path)
	if slices.ContainsFunc(manifests, func(name string) bool { return exists(dir, name) }) {
		return dir, r.workspace.Install(ctx, dir, nil)
	}
	return dir, nil
}
