// Package install gets a program's and its policy packs' dependencies, builds its workspace's
// libraries, and keeps what it can for the stack's next run. No failure of the cache fails a run.
package install

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/source"
	"github.com/stackrun/stackrun/internal/job/workspace"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// toolchains holds, for each runtime, the programs of which it needs one, and Pulumi's
// image that has them.
var toolchains = map[string]struct{ programs, image string }{
	"nodejs": {"node", "pulumi-nodejs"}, "bun": {"bun", "pulumi"}, "python": {"python3 python uv", "pulumi-python"},
	"go": {"go", "pulumi-go"}, "dotnet": {"dotnet", "pulumi-dotnet"}, "java": {"java", "pulumi-java"},
}

// step is the install of one workspace.
type step struct {
	*workspace.Workspace
	cache *Cache
}

// Run installs the program's dependencies, between its hooks, and builds its libraries.
// Only these get the stack's installEnv.
func Run(ctx context.Context, w *workspace.Workspace, c *Cache) error {
	s := &step{w, c}
	dir := filepath.Join(s.Dir, "install-secrets")
	defer os.RemoveAll(dir)
	env, err := s.Job.Variables(s.Setup.InstallEnv, dir)
	if err != nil {
		return err
	}
	if err := s.Hooks(ctx, config.BeforeInstall, env...); err != nil {
		return err
	}
	project := s.Source.Project()
	if err := s.checkToolchain(ctx, project); err != nil {
		return err
	}
	var how *installer
	if needless := (project.Runtime == "yaml" || project.Binary != "") && !project.HasPackages; !needless && s.Setup.Install != config.InstallNone {
		how = s.chooseInstaller(project, env)
		s.Step(ctx, lifecycle.PhaseInstall, "%s", strings.TrimSuffix("installing dependencies: "+how.command, ": "))
	}
	if err := s.provide(ctx, project, how); err != nil {
		return fmt.Errorf("installing dependencies: %w", err)
	}
	if err := s.installPackages(ctx, project, how); err != nil {
		return err
	}
	if len(s.Setup.Hooks[config.AfterInstall]) > 0 {
		// Such a hook is often there to change the dependencies, and no entry may have that.
		s.cache.reading.Wait()
	}
	if err := s.Hooks(ctx, config.AfterInstall, env...); err != nil || how == nil {
		return err
	}
	return s.buildLibraries(ctx, project, env)
}

// installPackages installs the dependencies of the packages whose source is in the
// repository, where Pulumi has not done that as a part of the program's install. Asking
// it for the program's would also generate the committed SDKs anew.
func (s *step) installPackages(ctx context.Context, project config.Project, how *installer) error {
	if how == nil || how.command == "" {
		return nil
	}
	for _, name := range project.LocalPackages {
		dir := filepath.Join(s.Source.ProjectDir, name)
		if !source.Exists(dir, "PulumiPlugin.yaml") || (source.Exists(dir, "package.json") && covers(how.dir, dir)) {
			continue
		}
		s.cache.reading.Wait()
		s.Step(ctx, lifecycle.PhaseInstall, "installing the dependencies of the package %s", name)
		if err := s.Pulumi.Install(ctx, dir, how.env); err != nil {
			return fmt.Errorf("installing the dependencies of the package %s: %w", name, err)
		}
	}
	return nil
}

// provide takes what it can from the cache, and installs the rest. how is nil if there
// is nothing to install.
func (s *step) provide(ctx context.Context, project config.Project, how *installer) error {
	entries := s.cacheEntries(ctx, project, how)
	if how == nil && len(entries) > 0 {
		s.Step(ctx, lifecycle.PhaseInstall, "looking in the cache")
	}
	s.cache.want(entries)
	for _, e := range entries {
		if e.dir == s.cache.toolsDir() {
			// Outside the work folder, an attempt that failed may have left them.
			if err := cache.Remove(filepath.Join(e.dir, e.paths[0])); err != nil {
				return err
			}
		}
		s.cache.restore(e)
	}
	var dependencies *entry
	if len(entries) > 0 && entries[0].Kind == protocol.CacheDependencies {
		dependencies = entries[0]
	}
	if how != nil && (dependencies == nil || !dependencies.hit || !dependencies.complete) {
		if err := s.runInstaller(ctx, project, how); err != nil {
			return err
		}
	}
	if e := dependencies; e != nil && !e.hit && e.dir != s.cache.toolsDir() {
		if name := cache.Scripted(e.dir, e.paths); name != "" {
			s.Log.Say("The install is not cached, since %s has an install script, which may read the repository.", name)
			entries, dependencies = entries[1:], nil
		}
	}
	if e := dependencies; e != nil {
		if !e.hit {
			s.cache.save(e, e.paths)
		}
		if s.Source.Snapshot != nil && e.dir != s.cache.toolsDir() {
			e.stamp, _ = cache.Stamp(e.dir, e.paths)
		}
	}
	s.cache.entries = entries
	return nil
}

func (s *step) checkToolchain(ctx context.Context, project config.Project) error {
	needs, known := toolchains[project.Runtime]
	if !known || (project.Runtime == "go" && project.Binary != "") {
		return nil
	}
	programs := strings.Fields(needs.programs)
	if s.Shell(ctx, s.Source.ProjectDir, s.Pulumi.Environ(), "{ command -v "+strings.Join(programs, " || command -v ")+"; } >/dev/null") == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return attempt.Stopped("the runtime %s needs %s, which is not on the runner's PATH; give profile %s an image that has it, such as pulumi/%s:%s, or install it in local mode",
		project.Runtime, programs[0], s.Job.Settings.Profile, needs.image, s.Pulumi.Version())
}
