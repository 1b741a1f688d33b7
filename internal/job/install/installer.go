package install

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/source"
)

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

// installer is how dependencies are installed: by a command in a folder that its lock
// file covers, or by Pulumi if there is no command.
type installer struct {
	dir, lockFile, command string
	env                    []string
}

func (s *step) chooseInstaller(project config.Project, env []string) *installer {
	byPulumi := &installer{env: slices.Clone(env)}
	if s.Setup.Install != config.InstallFrozen {
		return byPulumi
	}
	program := filepath.Join(s.Source.ProjectDir, project.Main)
	for dir := program; strings.HasPrefix(dir, s.Source.Root); dir = filepath.Dir(dir) {
		for file, variable := range lockVariables {
			if source.Exists(dir, file) {
				byPulumi.env = append(byPulumi.env, variable)
			}
		}
	}
	dir, lock := s.findLockFile(project)
	if lock == nil {
		return byPulumi
	}
	if project.HasPackages && !source.Exists(s.Source.ProjectDir, "sdks") {
		if lockVariables[lock.file] == "" {
			s.Warn("%s is not held to, as Pulumi has to generate the SDKs of packages first; commit the folder sdks, or set `install: unlocked`", lock.file)
		}
		return byPulumi
	}
	how := &installer{dir, lock.file, lock.manager + " " + lock.arguments, byPulumi.env}
	if lock.manager == "pnpm" {
		how.env = append(how.env, s.apartFromWorkspace(dir)...)
	}
	if lock.manager == "uv" {
		// At a workspace's root, uv would install the root's dependencies and not the member's.
		how.dir = nearest(program, dir, "pyproject.toml")
		if project.Virtualenv != "" {
			how.env = append(how.env, "UV_PROJECT_ENVIRONMENT="+s.virtualenv(project))
		}
	}
	return how
}

// apartFromWorkspace returns the variable that has pnpm install a folder which lies in a
// workspace and is no member. It would install the workspace instead, and report success.
func (s *step) apartFromWorkspace(dir string) []string {
	root := nearest(dir, s.Dir, "pnpm-workspace.yaml")
	if !source.Exists(root, "pnpm-lock.yaml") || covers(root, dir) {
		return nil
	}
	return []string{"NPM_CONFIG_WORKSPACE_DIR=" + dir}
}

func (s *step) virtualenv(project config.Project) string {
	if filepath.IsAbs(project.Virtualenv) {
		return project.Virtualenv
	}
	return filepath.Join(s.Source.ProjectDir, project.Virtualenv)
}

// findLockFile returns the lock file that covers the program and its folder, or nil. A
// workspace has it at its root, which is somewhere above the program.
func (s *step) findLockFile(project config.Project) (string, *lockFile) {
	for dir := filepath.Join(s.Source.ProjectDir, project.Main); strings.HasPrefix(dir, s.Source.Root); dir = filepath.Dir(dir) {
		for _, lock := range lockFiles {
			wanted := slices.Contains(strings.Fields(lock.runtimes), project.Runtime) && cmp.Or(project.Manager, lock.manager) == lock.manager
			if wanted && source.Exists(dir, lock.file) && s.belongs(project, dir) {
				return dir, &lock
			}
		}
	}
	return "", nil
}

func (s *step) runInstaller(ctx context.Context, project config.Project, how *installer) error {
	switch {
	case project.Runtime == "hcl":
		return s.Pulumi.InstallWithPlugins(ctx, s.Source.ProjectDir, how.env)
	case how.command == "":
		return s.Pulumi.Install(ctx, s.Source.ProjectDir, how.env)
	}
	if manager := strings.Fields(how.command)[0]; s.Find(manager) == "" {
		return fmt.Errorf("%s is for %s, which is not on the runner's PATH; give profile %s an image that has it, or install it in local mode",
			how.lockFile, manager, s.Job.Settings.Profile)
	}
	if err := s.Shell(ctx, how.dir, slices.Concat(s.Pulumi.Environ(), how.env), how.command); err != nil {
		return fmt.Errorf("%w\nIf %s is out of date, commit a new one; `install: unlocked` lets it change", err, how.lockFile)
	}
	return nil
}

// belongs reports whether the lock file in a folder covers the program. One above a
// program that has a manifest of its own does so only if it names that folder.
func (s *step) belongs(project config.Project, dir string) bool {
	program := filepath.Join(s.Source.ProjectDir, project.Main)
	switch project.Runtime {
	case "go":
		return nearest(program, dir, "go.mod") == dir || source.Exists(dir, "go.work")
	case "python":
		// With a requirements.txt as well, the choice of a toolchain depends on Pulumi's version.
		return project.Manager != "" || (!source.Exists(program, "requirements.txt") && !source.Exists(s.Source.ProjectDir, "requirements.txt"))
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
		return source.Exists(dir, lock.file) && (key.Match(data) || (lock.file == "yarn.lock" && strings.Contains(string(data), `"workspaces"`)))
	})
}

// nearest returns the first folder from dir up to top that has a file, or else top.
func nearest(dir, top, file string) string {
	for ; strings.HasPrefix(dir, top+"/"); dir = filepath.Dir(dir) {
		if source.Exists(dir, file) {
			return dir
		}
	}
	return top
}
