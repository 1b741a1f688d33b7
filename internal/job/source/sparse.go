package source

import (
	"context"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/job/attempt"
)

// fetchFiles checks out a commit or a merge: as little as the stack asks for, and all of
// it if that cannot be done.
func (c *Checkout) fetchFiles(ctx context.Context, m checkout.Merge, full bool) error {
	c.Sparse = false
	switch {
	case full || !c.Job.Settings.Speed.Sparse:
	case c.Job.Approved != "":
		c.Log.Say("What was approved may have been planned on a full checkout, so this one is full.")
	case c.Job.Settings.Setup.Submodules:
		c.Log.Say("A checkout with submodules cannot be sparse, so this one is full.")
	default:
		err := c.withoutOthersLFS(checkout.Part(ctx, c.Root, attempt.Environ(), c.Job.Remote, m, c.part()))
		if err == nil || isFinal(err) || ctx.Err() != nil {
			c.Sparse = err == nil
			return err
		}
		c.Log.Say("The sparse checkout failed, so this one is full: %v", err)
		if err := cache.Remove(c.Root); err != nil {
			return err
		}
	}
	if Exists(c.Root, ".git/info/sparse-checkout") {
		if err := cache.Remove(c.Root); err != nil {
			return err
		}
	}
	return c.withoutOthersLFS(checkout.Merged(ctx, c.Root, attempt.Environ(), c.Job.Remote, m))
}

// part returns what the stack watches, and what an install and its policies need besides.
func (c *Checkout) part() checkout.Sparse {
	job := c.Job
	part := checkout.Sparse{
		Paths: []string{job.Dir, job.ConfigDir}, Globs: job.Settings.Watch,
		More: func() (paths, names []string) {
			project := c.Project()
			program := path.Join(job.Dir, project.Main)
			if info, err := os.Stat(path.Join(c.Root, program)); err == nil && !info.IsDir() {
				program = path.Dir(program)
			}
			return append(manifestsAbove(program), program), memberManifests(c.Root, program, project.Runtime)
		},
	}
	paths, globs := c.usedPaths()
	part.Paths, part.Globs = slices.Concat(part.Paths, paths, manifestsAbove(job.Dir)), slices.Concat(part.Globs, globs)
	for _, pack := range job.Policy.Packs {
		if pack.Repository == "" && !path.IsAbs(pack.Path) {
			part.Paths = append(append(part.Paths, path.Clean(pack.Path)), manifestsAbove(pack.Path)...)
		}
	}
	return part
}

// usedPaths returns what the stack is known to use besides its own folders and watch.
func (c *Checkout) usedPaths() (paths, globs []string) {
	if c.Job.Blind {
		return []string{"."}, nil
	}
	for _, p := range c.Job.Learned {
		paths = append(paths, p.Name())
	}
	return paths, c.Job.Derived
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
