package job

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

// The folders that take the place of the tools' own caches.
const (
	toolsFolder    = "tools"
	packagesFolder = "packages"
	buildsFolder   = "builds"
)

// toolVersions prints, for each runtime, what tells one toolchain from another.
var toolVersions = map[string]string{
	"nodejs": "node --version", "bun": "bun --version", "dotnet": "dotnet --version", "java": "java -version 2>&1",
	"python": "python3 --version || python --version; uv --version",
	"go":     "GOTOOLCHAIN=local go env GOVERSION GOOS GOARCH GOFLAGS CGO_ENABLED",
}

// downloadCaches are the variables that say where a runtime's tools keep downloads, each
// with where that is otherwise: under the home folder, or under the user's cache folder.
var downloadCaches = map[string][][2]string{
	"nodejs": {{"npm_config_cache", ".npm/_cacache"}},
	"python": {{"PIP_CACHE_DIR", "pip"}, {"UV_CACHE_DIR", "uv"}},
	"dotnet": {{"NUGET_PACKAGES", ".nuget/packages"}},
}

var (
	// shaping are the variables that change what an install gives.
	shaping = regexp.MustCompile(`^(?i:NODE_ENV=|npm_config_|YARN_|PNPM_|BUN_|PIP_|UV_|CGO_|GO(FLAGS|PROXY|PRIVATE|TOOLCHAIN|WORK|EXPERIMENT)=)`)
	// Logs and Git's clones can name a registry with its password, and Go rewrites its lists
	// of versions while they would be packed.
	unwantedDownload = regexp.MustCompile(`^packages/(cache/vcs|cache/download/.*/@v/list|npm_config_cache/_logs|uv_cache_dir/git-v\d+)$`)
	buildResult      = regexp.MustCompile(`^builds(/[0-9a-f]{2}(/[0-9a-f]{64}-[ad])?)?$`)
)

// toolsDir is the same for every stack where it can be, as Go's build results hold only
// for the paths that they were built from.
func (r *runner) toolsDir() string {
	if sharesMachine() {
		return filepath.Join(r.dir, toolsFolder)
	}
	return filepath.Join(filepath.Dir(r.dir), toolsFolder)
}

// cacheEntries returns what the program can have from the cache, dependencies first, and
// points its tools at where that will be. how is nil if nothing is installed.
func (r *runner) cacheEntries(ctx context.Context, project config.Project, how *installer) (entries []*entry) {
	if r.job.WithoutCode || (r.job.Settings.Speed.NoCache && r.job.KeepWarm == 0) {
		return nil
	}
	providers, versions := r.yamlPlugins(project)
	if project.Runtime == "yaml" && (sharesMachine() || (len(providers) == 0 && !project.HasPackages)) {
		return nil
	}
	key := r.programKey(ctx, project, how)
	switch {
	case project.Binary != "":
	case project.Runtime == "go":
		entries = r.goEntries(key, how)
	case how != nil:
		if e := r.nodeEntry(key, how); e != nil {
			entries = append(entries, e)
		} else if e := r.downloadsEntry(key, project, how); e != nil {
			entries = append(entries, e)
		}
	}
	// Local mode has a Pulumi home of its own, which keeps plugins anyway.
	if !sharesMachine() {
		e := newEntry(protocol.CachePlugins, r.pluginsDir(), cache.NewKey(slices.Concat([]string{key, r.workspace.Version()}, providers, versions)...))
		e.foreign = cache.Plugins(e.dir)
		entries = append(entries, e)
	}
	return entries
}

func newEntry(kind protocol.CacheKind, dir string, key cache.Key, paths ...string) *entry {
	return &entry{CacheEntry: protocol.CacheEntry{Kind: kind, Key: key.String()}, dir: dir, paths: paths}
}

// programKey covers the machine, the toolchain, the settings and the files that shape an install.
func (r *runner) programKey(ctx context.Context, project config.Project, how *installer) string {
	key := cache.NewKey("1", project.Runtime, runtime.GOOS, runtime.GOARCH, r.job.Cache.Image)
	key.AddFiles("/etc", "os-release")
	if project.Runtime == "yaml" {
		return key.String()
	}
	version := exec.CommandContext(ctx, "sh", "-c", toolVersions[project.Runtime])
	version.Dir, version.Env, version.WaitDelay = r.projectDir(), r.env, time.Second
	printed, _ := version.Output()
	key.Add(string(printed))
	// Secrets count by name, so that a new token keeps its entries.
	for _, variable := range slices.Sorted(slices.Values(r.env)) {
		if shaping.MatchString(variable) {
			key.Add(r.redactor.String(variable))
		}
	}
	setup := r.setup()
	for _, name := range slices.Sorted(maps.Keys(setup.InstallEnv)) {
		value := setup.InstallEnv[name]
		key.Add(name, value.Text, value.Secret, fmt.Sprint(slices.Contains(r.job.Withheld, value.Secret)))
	}
	key.Add(setup.Hooks[config.BeforeInstall]...)
	from := filepath.Join(r.projectDir(), project.Main)
	if how != nil && how.command != "" {
		from = how.dir
		key.Add(how.command)
	}
	for dir := from; strings.HasPrefix(dir, r.checkoutDir()); dir = filepath.Dir(dir) {
		key.AddManifests(dir, project.Runtime)
	}
	return key.String()
}

// nodeEntry is node_modules itself, where a lock file decides all that is in it.
func (r *runner) nodeEntry(program string, how *installer) *entry {
	if how.command == "" || how.lockFile == "uv.lock" {
		return nil
	}
	node := cache.ReadNode(how.dir)
	paths := node.In("node_modules")
	if slices.ContainsFunc(paths, func(name string) bool { return exists(how.dir, name) }) {
		node.Unfit = "node_modules is there already"
	}
	if node.Unfit != "" {
		r.log.say("The install cannot be taken from the cache, since %s.", node.Unfit)
		return nil
	}
	key, manager := cache.NewKey(program), strings.Fields(how.command)[0]
	key.AddFiles(how.dir, slices.Concat(node.In("package.json"), node.In(".npmrc"))...)
	key.AddProgram(r.find(manager))
	if manager == "pnpm" {
		// It writes the folder's path into its scripts.
		key.Add(how.dir)
	}
	// A member's commands are linked only if their files are there, which in a sparse checkout they may not be.
	key.Add(slices.DeleteFunc(node.Commands, func(name string) bool { return !exists(how.dir, name) })...)
	e := newEntry(protocol.CacheDependencies, how.dir, key, paths...)
	e.complete = true
	return e
}

// downloadsEntry is what a package manager has downloaded, for an install that has to run.
func (r *runner) downloadsEntry(program string, project config.Project, how *installer) *entry {
	if how.command != "" && how.command != "npm ci" && how.lockFile != "uv.lock" {
		return nil
	}
	home := r.getenv("HOME")
	var env []string
	for _, c := range downloadCaches[project.Runtime] {
		if !r.theirs(c[0], how.env, filepath.Join(home, c[1]), filepath.Join(r.userCacheDir(), c[1])) {
			env = append(env, c[0]+"="+filepath.Join(r.toolsDir(), packagesFolder, strings.ToLower(c[0])))
		}
	}
	if len(env) == 0 {
		return nil
	}
	if how.env = append(how.env, env...); project.Runtime == "dotnet" {
		// The build reads packages from where they were downloaded to.
		r.setenv("NUGET_PACKAGES", filepath.Join(r.toolsDir(), packagesFolder, "nuget_packages"))
	}
	key := cache.NewKey(program, "downloads")
	if project.Runtime == "python" {
		// uv links within its cache by whole paths.
		key.Add(r.toolsDir())
	}
	return r.packagesEntry(key)
}

func (r *runner) packagesEntry(key cache.Key) *entry {
	e := newEntry(protocol.CacheDependencies, r.toolsDir(), key, packagesFolder)
	e.skip = unwantedDownload.MatchString
	return e
}

// goEntries are Go's module cache and its build cache.
func (r *runner) goEntries(program string, how *installer) (entries []*entry) {
	gopath, _, _ := strings.Cut(cmp.Or(r.getenv("GOPATH"), filepath.Join(r.getenv("HOME"), "go")), ":")
	var more []string
	if how != nil {
		more = how.env
	}
	if how != nil && !r.theirs("GOMODCACHE", more, filepath.Join(gopath, "pkg", "mod")) {
		r.setenv("GOMODCACHE", filepath.Join(r.toolsDir(), packagesFolder))
		e := r.packagesEntry(cache.NewKey(program))
		e.complete = how.command != ""
		entries = append(entries, e)
	}
	if !r.theirs("GOCACHE", more, filepath.Join(r.userCacheDir(), "go-build")) {
		r.setenv("GOCACHE", filepath.Join(r.toolsDir(), buildsFolder))
		e := newEntry(protocol.CacheBuilds, r.toolsDir(), cache.NewKey(program, r.getenv("GOMODCACHE")), buildsFolder)
		e.skip = func(name string) bool { return !buildResult.MatchString(name) }
		entries = append(entries, e)
	}
	return entries
}

// theirs reports whether a tool has a cache that is not stackrun's to replace or upload:
// one that a variable names, or the user's own in one of its usual places.
func (r *runner) theirs(variable string, more []string, usual ...string) bool {
	named := slices.ContainsFunc(slices.Concat(r.env, more), func(set string) bool {
		name, value, _ := strings.Cut(set, "=")
		return strings.EqualFold(name, variable) && value != ""
	})
	return named || (sharesMachine() && slices.ContainsFunc(usual, cache.InUse))
}

func (r *runner) userCacheDir() string {
	if runtime.GOOS == "darwin" {
		return filepath.Join(r.getenv("HOME"), "Library", "Caches")
	}
	return cmp.Or(r.getenv("XDG_CACHE_HOME"), filepath.Join(r.getenv("HOME"), ".cache"))
}
