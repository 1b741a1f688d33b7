package job

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// toolchains holds, for each runtime, the programs of which it needs one, and Pulumi's
// image that has them.
var toolchains = map[string]struct{ programs, image string }{
	"nodejs": {"node", "pulumi-nodejs"}, "bun": {"bun", "pulumi"}, "python": {"python3 python uv", "pulumi-python"},
	"go": {"go", "pulumi-go"}, "dotnet": {"dotnet", "pulumi-dotnet"}, "java": {"java", "pulumi-java"},
}

type lockFile struct{ runtimes, manager, file, arguments string }

// lockFiles are those for which Pulumi's own install would change the file rather than
// fail, each with the command that does not.
var lockFiles = []lockFile{
	{"nodejs", "pnpm", "pnpm-lock.yaml", "install --frozen-lockfile"},
	// Yarn 2 and later still take the older name of --immutable.
	{"nodejs", "yarn", "yarn.lock", "install --frozen-lockfile"},
	{"nodejs bun", "bun", "bun.lock", "install --frozen-lockfile"},
	{"nodejs bun", "bun", "bun.lockb", "install --frozen-lockfile"},
	{"nodejs", "npm", "npm-shrinkwrap.json", "ci"},
	{"nodejs", "npm", "package-lock.json", "ci"},
	{"go", "go", "go.sum", "mod download"},
	// Pulumi would run `go mod tidy`, which does not see the workspace's other modules.
	{"go", "go", "go.work", "mod download"},
	{"python", "uv", "uv.lock", "sync --locked"},
}

// lockVariables hold the tools to their lock files that Pulumi has to start itself.
var lockVariables = map[string]string{"uv.lock": "UV_LOCKED=1", "packages.lock.json": "RestoreLockedMode=true"}

// install installs the program's dependencies, between its hooks, and builds its libraries.
// Only these get the stack's installEnv.
func (r *runner) install(ctx context.Context) error {
	dir := filepath.Join(r.dir, "install-secrets")
	defer os.RemoveAll(dir)
	env, err := r.job.Variables(r.setup().InstallEnv, dir)
	if err != nil {
		return err
	}
	if err := r.hooks(ctx, config.BeforeInstall, env...); err != nil {
		return err
	}
	project := r.readProject()
	if err := r.checkToolchain(ctx, project); err != nil {
		return err
	}
	var how *installer
	if needless := (project.Runtime == "yaml" || project.Binary != "") && !project.HasPackages; !needless && r.setup().Install != config.InstallNone {
		how = r.chooseInstaller(project, env)
		r.step(ctx, lifecycle.PhaseInstall, "%s", strings.TrimSuffix("installing dependencies: "+how.command, ": "))
	}
	if err := r.provide(ctx, project, how); err != nil {
		return fmt.Errorf("installing dependencies: %w", err)
	}
	if err := r.installPackages(ctx, project, how); err != nil {
		return err
	}
	if len(r.setup().Hooks[config.AfterInstall]) > 0 {
		// Such a hook is often there to change the dependencies, and no entry may have that.
		r.cache.reading.Wait()
	}
	if err := r.hooks(ctx, config.AfterInstall, env...); err != nil || how == nil {
		return err
	}
	return r.buildLibraries(ctx, project, env)
}

// installPackages installs the dependencies of the packages whose source is in the
// repository, where Pulumi has not done that as a part of the program's install. Asking
// it for the program's would also generate the committed SDKs anew.
func (r *runner) installPackages(ctx context.Context, project config.Project, how *installer) error {
	if how == nil || how.command == "" {
		return nil
	}
	for _, source := range project.LocalPackages {
		dir := filepath.Join(r.projectDir(), source)
		if !exists(dir, "PulumiPlugin.yaml") || (exists(dir, "package.json") && covers(how.dir, dir)) {
			continue
		}
		r.cache.reading.Wait()
		r.step(ctx, lifecycle.PhaseInstall, "installing the dependencies of the package %s", source)
		if err := r.workspace.Install(ctx, dir, how.env); err != nil {
			return fmt.Errorf("installing the dependencies of the package %s: %w", source, err)
		}
	}
	return nil
}

func (r *runner) readProject() (project config.Project) {
	for _, name := range slices.Backward(config.ProjectFileNames) {
		if data, err := os.ReadFile(filepath.Join(r.projectDir(), name)); err == nil {
			project, _ = config.ParseProject(name, data)
		}
	}
	return project
}

// provide takes what it can from the cache, and installs the rest. how is nil if there
// is nothing to install.
func (r *runner) provide(ctx context.Context, project config.Project, how *installer) error {
	entries := r.cacheEntries(ctx, project, how)
	if how == nil && len(entries) > 0 {
		r.step(ctx, lifecycle.PhaseInstall, "looking in the cache")
	}
	r.want(entries)
	for _, e := range entries {
		if e.dir == r.toolsDir() {
			// Outside the work folder, an attempt that failed may have left them.
			if err := cache.Remove(filepath.Join(e.dir, e.paths[0])); err != nil {
				return err
			}
		}
		r.restore(e)
	}
	var dependencies *entry
	if len(entries) > 0 && entries[0].Kind == protocol.CacheDependencies {
		dependencies = entries[0]
	}
	if how != nil && (dependencies == nil || !dependencies.hit || !dependencies.complete) {
		if err := r.runInstaller(ctx, project, how); err != nil {
			return err
		}
	}
	if e := dependencies; e != nil && !e.hit && e.dir != r.toolsDir() {
		if name := cache.Scripted(e.dir, e.paths); name != "" {
			r.log.say("The install is not cached, since %s has an install script, which may read the repository.", name)
			entries, dependencies = entries[1:], nil
		}
	}
	if e := dependencies; e != nil {
		if !e.hit {
			r.save(e, e.paths)
		}
		if r.snapshot != nil && e.dir != r.toolsDir() {
			e.stamp, _ = cache.Stamp(e.dir, e.paths)
		}
	}
	r.cache.entries = entries
	return nil
}

func (r *runner) checkToolchain(ctx context.Context, project config.Project) error {
	needs, known := toolchains[project.Runtime]
	if !known || (project.Runtime == "go" && project.Binary != "") {
		return nil
	}
	programs := strings.Fields(needs.programs)
	if r.shell(ctx, r.projectDir(), r.env, "{ command -v "+strings.Join(programs, " || command -v ")+"; } >/dev/null") == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	return stopped("the runtime %s needs %s, which is not on the runner's PATH; give profile %s an image that has it, such as pulumi/%s:%s, or install it in local mode",
		project.Runtime, programs[0], r.job.Settings.Profile, needs.image, r.workspace.Version())
}

// installer is how dependencies are installed: by a command in a folder that its lock
// file covers, or by Pulumi if there is no command.
type installer struct {
	dir, lockFile, command string
	env                    []string
}

func (r *runner) chooseInstaller(project config.Project, env []string) *installer {
	byPulumi := &installer{env: slices.Clone(env)}
	if r.setup().Install != config.InstallFrozen {
		return byPulumi
	}
	program := filepath.Join(r.projectDir(), project.Main)
	for dir := program; strings.HasPrefix(dir, r.checkoutDir()); dir = filepath.Dir(dir) {
		for file, variable := range lockVariables {
			if exists(dir, file) {
				byPulumi.env = append(byPulumi.env, variable)
			}
		}
	}
	dir, lock := r.findLockFile(project)
	if lock == nil {
		return byPulumi
	}
	if project.HasPackages && !exists(r.projectDir(), "sdks") {
		if lockVariables[lock.file] == "" {
			r.warn("%s is not held to, as Pulumi has to generate the SDKs of packages first; commit the folder sdks, or set `install: unlocked`", lock.file)
		}
		return byPulumi
	}
	how := &installer{dir, lock.file, lock.manager + " " + lock.arguments, byPulumi.env}
	if lock.manager == "pnpm" {
		how.env = append(how.env, r.apartFromWorkspace(dir)...)
	}
	if lock.manager == "uv" {
		// At a workspace's root, uv would install the root's dependencies and not the member's.
		how.dir = nearest(program, dir, "pyproject.toml")
		if project.Virtualenv != "" {
			how.env = append(how.env, "UV_PROJECT_ENVIRONMENT="+r.virtualenv(project))
		}
	}
	return how
}

// apartFromWorkspace returns the variable that has pnpm install a folder which lies in a
// workspace and is no member. It would install the workspace instead, and report success.
func (r *runner) apartFromWorkspace(dir string) []string {
	root := nearest(dir, r.dir, "pnpm-workspace.yaml")
	if !exists(root, "pnpm-lock.yaml") || covers(root, dir) {
		return nil
	}
	return []string{"NPM_CONFIG_WORKSPACE_DIR=" + dir}
}

func (r *runner) virtualenv(project config.Project) string {
	if filepath.IsAbs(project.Virtualenv) {
		return project.Virtualenv
	}
	return filepath.Join(r.projectDir(), project.Virtualenv)
}

// findLockFile returns the lock file that covers the program and its folder, or nil. A
// workspace has it at its root, which is somewhere above the program.
func (r *runner) findLockFile(project config.Project) (string, *lockFile) {
	for dir := filepath.Join(r.projectDir(), project.Main); strings.HasPrefix(dir, r.checkoutDir()); dir = filepath.Dir(dir) {
		for _, lock := range lockFiles {
			wanted := slices.Contains(strings.Fields(lock.runtimes), project.Runtime) && cmp.Or(project.Manager, lock.manager) == lock.manager
			if wanted && exists(dir, lock.file) && r.belongs(project, dir) {
				return dir, &lock
			}
		}
	}
	return "", nil
}

func (r *runner) runInstaller(ctx context.Context, project config.Project, how *installer) error {
	switch {
	case project.Runtime == "hcl":
		return r.workspace.InstallWithPlugins(ctx, r.projectDir(), how.env)
	case how.command == "":
		return r.workspace.Install(ctx, r.projectDir(), how.env)
	}
	if manager := strings.Fields(how.command)[0]; r.find(manager) == "" {
		return fmt.Errorf("%s is for %s, which is not on the runner's PATH; give profile %s an image that has it, or install it in local mode",
			how.lockFile, manager, r.job.Settings.Profile)
	}
	if err := r.shell(ctx, how.dir, slices.Concat(r.env, how.env), how.command); err != nil {
		return fmt.Errorf("%w\nIf %s is out of date, commit a new one; `install: unlocked` lets it change", err, how.lockFile)
	}
	return nil
}

// belongs reports whether the lock file in a folder covers the program. One above a
// program that has a manifest of its own does so only if it names that folder.
func (r *runner) belongs(project config.Project, dir string) bool {
	program := filepath.Join(r.projectDir(), project.Main)
	switch project.Runtime {
	case "go":
		return nearest(program, dir, "go.mod") == dir || exists(dir, "go.work")
	case "python":
		// With a requirements.txt as well, the choice of a toolchain depends on Pulumi's version.
		return project.Manager != "" || (!exists(program, "requirements.txt") && !exists(r.projectDir(), "requirements.txt"))
	}
	return covers(dir, nearest(program, dir, "package.json"))
}

// covers reports whether a Node lock file in dir covers the package in a folder.
func covers(dir, member string) bool {
	relative, _ := filepath.Rel(dir, member)
	// As a key of npm's or Bun's file, or among pnpm's importers.
	key := regexp.MustCompile(fmt.Sprintf(`(?m)"%s": \{|^  '?%[1]s'?:`, regexp.QuoteMeta(filepath.ToSlash(relative))))
	return member == dir || slices.ContainsFunc(lockFiles, func(lock lockFile) bool {
		// Yarn 1 leaves a workspace's members out of its lock file.
		data, _ := os.ReadFile(filepath.Join(dir, strings.Replace(lock.file, "yarn.lock", "package.json", 1)))
		return exists(dir, lock.file) && (key.Match(data) || (lock.file == "yarn.lock" && strings.Contains(string(data), `"workspaces"`)))
	})
}

// nearest returns the first folder from dir up to top that has a file, or else top.
func nearest(dir, top, file string) string {
	for ; strings.HasPrefix(dir, top+"/"); dir = filepath.Dir(dir) {
		if exists(dir, file) {
			return dir
		}
	}
	return top
}

func exists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}
