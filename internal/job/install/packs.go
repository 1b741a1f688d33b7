package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// manifests are the files that show that a pack has dependencies.
var manifests = []string{"package.json", "requirements.txt", "pyproject.toml", "go.mod"}

// Packs installs the dependencies of some policy packs, and writes their config. A hook may
// have built one, so only now is a missing one known to be missing.
func Packs(ctx context.Context, w *workspace.Workspace, packs []source.Pack) (ready []pulumi.Pack, err error) {
	s := &step{Workspace: w}
	for i, pack := range packs {
		file := filepath.Join(s.Dir, fmt.Sprintf("policy-%d.json", i))
		if err := errors.Join(os.WriteFile(file, []byte(cmp.Or(string(pack.Config), "{}")), 0o600), s.installPack(ctx, pack)); err != nil {
			return nil, fmt.Errorf("policy pack %s: %w", pack.Path, err)
		}
		ready = append(ready, pulumi.Pack{Path: pack.Dir, Config: file})
	}
	return ready, nil
}

func (s *step) installPack(ctx context.Context, pack source.Pack) error {
	if !source.Exists(pack.Dir, "") {
		return fmt.Errorf("it is not in %s; correct its path", whereabouts(pack.Pack))
	}
	if path.IsAbs(pack.Path) || !slices.ContainsFunc(manifests, func(name string) bool { return source.Exists(pack.Dir, name) }) {
		return nil
	}
	s.Step(ctx, lifecycle.PhaseInstall, "installing the dependencies of the policy pack %s", pack.Path)
	return s.Pulumi.Install(ctx, pack.Dir, s.apartFromWorkspace(pack.Dir))
}

func whereabouts(pack config.Pack) string {
	if path.IsAbs(pack.Path) {
		return "the runner's image"
	}
	return cmp.Or(pack.Repository, "the default branch")
}
