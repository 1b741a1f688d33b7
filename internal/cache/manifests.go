package cache

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/mod/modfile"
)

const nodeManifests = `package.json package-lock.json npm-shrinkwrap.json .npmrc yarn.lock .yarnrc .yarnrc.yml
	pnpm-lock.yaml pnpm-workspace.yaml .pnpmfile.cjs bun.lock bun.lockb bunfig.toml .nvmrc .node-version patches`

// manifests holds, for each runtime, the files in which a program or a workspace above it
// says what is to be installed, and how.
var manifests = map[string]string{
	"nodejs": nodeManifests, "bun": nodeManifests,
	"go":     "go.mod go.sum go.work go.work.sum",
	"python": "requirements.txt pyproject.toml uv.lock uv.toml poetry.lock .python-version",
	"dotnet": "packages.lock.json global.json nuget.config NuGet.Config NuGet.config Directory.Packages.props Directory.Build.props Directory.Build.targets",
	"java":   "pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts gradle.lockfile",
}

// AllManifests returns the names of every runtime's manifests and lock files.
func AllManifests() []string {
	return slices.Compact(slices.Sorted(strings.FieldsSeq(strings.Join(slices.Collect(maps.Values(manifests)), " "))))
}

// AddManifests makes the key cover a runtime's manifests and lock files in dir.
func (k Key) AddManifests(dir, runtime string) {
	k.AddFiles(dir, strings.Fields(manifests[runtime])...)
	switch runtime {
	case "dotnet":
		projects, _ := fs.Glob(os.DirFS(dir), "*.??proj")
		k.AddFiles(dir, projects...)
	case "go":
		data, _ := os.ReadFile(filepath.Join(dir, "go.work"))
		if work, err := modfile.ParseWork("go.work", data, nil); err == nil {
			for _, module := range work.Use {
				k.AddFiles(filepath.Join(dir, module.Path), "go.mod", "go.sum")
			}
		}
	}
}

// AddProgram makes the key cover a package manager's version. Starting one to ask would
// take a good part of what the cache saves.
func (k Key) AddProgram(path string) {
	path, _ = filepath.EvalSymlinks(path)
	if info, err := os.Stat(path); err == nil {
		k.addf("%q %d", path, info.Size())
		k.AddFiles(filepath.Dir(filepath.Dir(path)), "package.json")
	}
}
