package job

import (
	"context"
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
)

// fetchCode checks out a commit or a merge: as little as the stack asks for, and all of
// it if that cannot be done.
func (r *runner) fetchCode(ctx context.Context, env []string, m checkout.Merge) error {
	dir := r.checkoutDir()
	switch r.sparse = false; {
	case !r.job.Settings.Speed.Sparse:
	case r.job.Approved != "":
		r.log.say("What was approved may have been planned on a full checkout, so this one is full.")
	case r.job.Settings.Setup.Submodules:
		r.log.say("A checkout with submodules cannot be sparse, so this one is full.")
	default:
		err := r.withoutOthersLFS(checkout.Part(ctx, dir, env, r.job.Remote, m, r.part()))
		if _, conflict := errors.AsType[*checkout.Conflict](err); err == nil || conflict || checkout.Gone(err) || ctx.Err() != nil {
			r.sparse = err == nil
			return err
		}
		r.log.say("The sparse checkout failed, so this one is full: %v", err)
		if err := cache.Remove(dir); err != nil {
			return err
		}
	}
	if exists(dir, ".git/info/sparse-checkout") {
		if err := cache.Remove(dir); err != nil {
			return err
		}
	}
	return r.withoutOthersLFS(checkout.Merged(ctx, dir, env, r.job.Remote, m))
}

// part returns what the stack watches, and what an install and its policies need besides.
func (r *runner) part() checkout.Sparse {
	job := r.job
	part := checkout.Sparse{
		Paths: []string{job.Dir, job.ConfigDir}, Globs: job.Settings.Watch,
		More: func() (paths, names []string) {
			project := r.readProject()
			program := path.Join(job.Dir, project.Main)
			if info, err := os.Stat(path.Join(r.checkoutDir(), program)); err == nil && !info.IsDir() {
				program = path.Dir(program)
			}
			return append(manifestsAbove(program), program), memberManifests(r.checkoutDir(), program, project.Runtime)
		},
	}
	paths, globs := r.usedPaths()
	part.Paths, part.Globs = slices.Concat(part.Paths, paths, manifestsAbove(job.Dir)), slices.Concat(part.Globs, globs)
	for _, pack := range job.Policy.Packs {
		if pack.Repository == "" && !path.IsAbs(pack.Path) {
			part.Paths = append(append(part.Paths, path.Clean(pack.Path)), manifestsAbove(pack.Path)...)
		}
	}
	return part
}

// workspaces holds the files that make a folder a workspace if they have some text, and the
// manifests of its members.
var workspaces = []struct{ runtimes, file, text, manifests string }{
	{"nodejs bun", "package.json", `"workspaces"`, "package.json"},
	{"nodejs", "pnpm-workspace.yaml", "packages", "package.json"},
	{"python", "pyproject.toml", "tool.uv.workspace", "pyproject.toml"},
	{"go", "go.work", "use", "go.mod go.sum"},
}

// memberManifests names the files that the install of a program's workspace reads in its other
// members. They are left out wherever that can be: a folder that holds nothing else looks
// like a whole one to a program that archives it.
func memberManifests(root, program, runtime string) []string {
	for dir := path.Clean(program); ; dir = path.Dir(dir) {
		for _, w := range workspaces {
			data, _ := os.ReadFile(path.Join(root, dir, w.file))
			if slices.Contains(strings.Fields(w.runtimes), runtime) && strings.Contains(string(data), w.text) {
				return strings.Fields(w.manifests)
			}
		}
		if dir == path.Dir(dir) {
			return nil
		}
	}
}

func manifestsAbove(dir string) (paths []string) {
	for dir = path.Clean(dir); dir != path.Dir(dir); {
		dir = path.Dir(dir)
		for _, name := range append(cache.AllManifests(), ".yarn", "tsconfig.json", "tsconfig.base.json") {
			paths = append(paths, path.Join(dir, name))
		}
	}
	return paths
}
