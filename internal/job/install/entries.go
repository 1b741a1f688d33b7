package install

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
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/job/source"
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
func (c *Cache) toolsDir() string {
	if attempt.SharesMachine() {
		return filepath.Join(c.Dir, toolsFolder)
	}
	return filepath.Join(filepath.Dir(c.Dir), toolsFolder)
}

// cacheEntries returns what the program can have from the cache, dependencies first, and
// points its tools at where that will be. how is nil if nothing is installed.
func (s *step) cacheEntries(ctx context.Context, project config.Project, how *installer) (entries []*entry) {
	if s.Source.WithoutCode || (s.Job.Settings.Speed.NoCache && s.Job.KeepWarm == 0) {
		return nil
	}
	providers, versions := s.yamlPlugins(project)
	if project.Runtime == "yaml" && (attempt.SharesMachine() || (len(providers) == 0 && !project.HasPackages)) {
		return nil
	}
	key := s.programKey(ctx, project, how)
	switch {
	case project.Binary != "":
	case project.Runtime == "go":
		entries = s.goEntries(key, how)
	case how != nil:
		if e := s.nodeEntry(key, how); e != nil {
			entries = append(entries, e)
		} else if e := s.downloadsEntry(key, project, how); e != nil {
			entries = append(entries, e)
		}
	}
	// Local mode has a Pulumi home of its own, which keeps plugins anyway.
	if !attempt.SharesMachine() {
		e := newEntry(protocol.CachePlugins, s.pluginsDir(), cache.NewKey(slices.Concat([]string{key, s.Pulumi.Version()}, providers, versions)...))
		e.foreign, e.pinned = cache.Plugins(e.dir), s.pinned
		entries = append(entries, e)
	}
	return entries
}

func newEntry(kind protocol.CacheKind, dir string, key cache.Key, paths ...string) *entry {
	return &entry{CacheEntry: protocol.CacheEntry{Kind: kind, Key: key.String()}, dir: dir, paths: paths}
}

// programKey covers the machine, the toolchain, the settings and the files that shape an install.
func (s *step) programKey(ctx context.Context, project config.Project, how *installer) string {
	key := cache.NewKey("1", project.Runtime, runtime.GOOS, runtime.GOARCH, s.Job.Cache.Image)
	key.AddFiles("/etc", "os-release")
	if project.Runtime == "yaml" {
		return key.String()
	}
	version := exec.CommandContext(ctx, "sh", "-c", toolVersions[project.Runtime])
	version.Dir, version.Env, version.WaitDelay = s.Source.ProjectDir, s.Pulumi.Environ(), time.Second
	printed, _ := version.Output()
	key.Add(string(printed))
	// Secrets count by name, so that a new token keeps its entries.
	for _, variable := range slices.Sorted(slices.Values(s.Pulumi.Environ())) {
		if shaping.MatchString(variable) {
			key.Add(s.Redactor.String(variable))
		}
	}
	setup := s.Setup
	for _, name := range slices.Sorted(maps.Keys(setup.InstallEnv)) {
		value := setup.InstallEnv[name]
		key.Add(name, value.Text, value.Secret, fmt.Sprint(slices.Contains(s.Job.Withheld, value.Secret)))
	}
	key.Add(setup.Hooks[config.BeforeInstall]...)
	from := filepath.Join(s.Source.ProjectDir, project.Main)
	if how != nil && how.command != "" {
		from = how.dir
		key.Add(how.command)
	}
	for dir := from; strings.HasPrefix(dir, s.Source.Root); dir = filepath.Dir(dir) {
		key.AddManifests(dir, project.Runtime)
	}
	return key.String()
}

// nodeEntry is node_modules itself, where a lock file decides all that is in it.
func (s *step) nodeEntry(program string, how *installer) *entry {
	if how.command == "" || how.lockFile == "uv.lock" {
		return nil
	}
	node := cache.ReadNode(how.dir)
	paths := node.In("node_modules")
	if slices.ContainsFunc(paths, func(name string) bool { return source.Exists(how.dir, name) }) {
		node.Unfit = "node_modules is there already"
	}
	if node.Unfit != "" {
		s.Log.Say("The install cannot be taken from the cache, since %s.", node.Unfit)
		return nil
	}
	key, manager := cache.NewKey(program), strings.Fields(how.command)[0]
	key.AddFiles(how.dir, slices.Concat(node.In("package.json"), node.In(".npmrc"))...)
	key.AddProgram(s.Find(manager))
	if manager == "pnpm" {
		// It writes the folder's path into its scripts.
		key.Add(how.dir)
	}
	// A member's commands are linked only if their files are there, which in a sparse checkout they may not be.
	key.Add(slices.DeleteFunc(node.Commands, func(name string) bool { return !source.Exists(how.dir, name) })...)
	e := newEntry(protocol.CacheDependencies, how.dir, key, paths...)
	e.complete = true
	return e
}

// downloadsEntry is what a package manager has downloaded, for an install that has to run.
func (s *step) downloadsEntry(program string, project config.Project, how *installer) *entry {
	if how.command != "" && how.command != "npm ci" && how.lockFile != "uv.lock" {
		return nil
	}
	home := s.Getenv("HOME")
	var env []string
	for _, c := range downloadCaches[project.Runtime] {
		if !s.theirs(c[0], how.env, filepath.Join(home, c[1]), filepath.Join(s.userCacheDir(), c[1])) {
			env = append(env, c[0]+"="+filepath.Join(s.cache.toolsDir(), packagesFolder, strings.ToLower(c[0])))
		}
	}
	if len(env) == 0 {
		return nil
	}
	how.env = append(how.env, env...)
	if project.Runtime == "dotnet" {
		// The build reads packages from where they were downloaded to.
		s.Pulumi.Setenv("NUGET_PACKAGES", filepath.Join(s.cache.toolsDir(), packagesFolder, "nuget_packages"))
	}
	key := cache.NewKey(program, "downloads")
	if project.Runtime == "python" {
		// uv links within its cache by whole paths.
		key.Add(s.cache.toolsDir())
	}
	return s.packagesEntry(key)
}

func (s *step) packagesEntry(key cache.Key) *entry {
	e := newEntry(protocol.CacheDependencies, s.cache.toolsDir(), key, packagesFolder)
	e.skip = unwantedDownload.MatchString
	return e
}

// goEntries are Go's module cache and its build cache.
func (s *step) goEntries(program string, how *installer) (entries []*entry) {
	gopath, _, _ := strings.Cut(cmp.Or(s.Getenv("GOPATH"), filepath.Join(s.Getenv("HOME"), "go")), ":")
	var more []string
	if how != nil {
		more = how.env
	}
	if how != nil && !s.theirs("GOMODCACHE", more, filepath.Join(gopath, "pkg", "mod")) {
		s.Pulumi.Setenv("GOMODCACHE", filepath.Join(s.cache.toolsDir(), packagesFolder))
		e := s.packagesEntry(cache.NewKey(program))
		e.complete = how.command != ""
		entries = append(entries, e)
	}
	if !s.theirs("GOCACHE", more, filepath.Join(s.userCacheDir(), "go-build")) {
		s.Pulumi.Setenv("GOCACHE", filepath.Join(s.cache.toolsDir(), buildsFolder))
		e := newEntry(protocol.CacheBuilds, s.cache.toolsDir(), cache.NewKey(program, s.Getenv("GOMODCACHE")), buildsFolder)
		e.skip = func(name string) bool { return !buildResult.MatchString(name) }
		entries = append(entries, e)
	}
	return entries
}

// theirs reports whether a tool has a cache that is not stackrun's to replace or upload:
// one that a variable names, or the user's own in one of its usual places.
func (s *step) theirs(variable string, more []string, usual ...string) bool {
	named := slices.ContainsFunc(slices.Concat(s.Pulumi.Environ(), more), func(set string) bool {
		name, value, _ := strings.Cut(set, "=")
		return strings.EqualFold(name, variable) && value != ""
	})
	return named || (attempt.SharesMachine() && slices.ContainsFunc(usual, cache.InUse))
}

func (s *step) userCacheDir() string {
	if runtime.GOOS == "darwin" {
		return filepath.Join(s.Getenv("HOME"), "Library", "Caches")
	}
	return cmp.Or(s.Getenv("XDG_CACHE_HOME"), filepath.Join(s.Getenv("HOME"), ".cache"))
}
