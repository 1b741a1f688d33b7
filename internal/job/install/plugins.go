package install

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/cache"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
)

// pinned returns those of some plugins that a later run may begin with. Where a program
// names no version, Pulumi takes the one that is installed and fetches the newest only if
// there is none, so any other plugin would decide what that run deploys.
func (s *step) pinned(plugins []string) []string {
	project := s.Source.Project()
	if len(plugins) == 0 || project.HasUnversionedPackage {
		return nil
	}
	// Without a state, no provider is known to be asked for by version.
	state, _ := s.Pulumi.State(s.cache.ctx)
	asked, program := state.PinnedPlugins(), string(s.yamlProgram(project))
	return slices.DeleteFunc(slices.Clone(plugins), func(name string) bool {
		if !strings.HasPrefix(name, "resource-") {
			return false
		}
		// YAML has no SDK that names a version, so one in its state may be no more than the last one used.
		version := name[strings.LastIndex(name, "-v")+len("-v"):]
		return !slices.Contains(asked, name) || (project.Runtime == "yaml" && !strings.Contains(program, version))
	})
}

// settlePlugins makes an entry of the pinned plugins that the run has gained, and removes
// the others that it has gained, which a warm task would otherwise keep.
func (c *Cache) settlePlugins(e *entry) {
	gained := slices.DeleteFunc(cache.Plugins(e.dir), func(name string) bool { return slices.Contains(e.foreign, name) })
	e.paths = e.pinned(gained)
	for _, name := range gained {
		if slices.Contains(e.paths, name) {
			continue
		}
		if err := cache.Remove(filepath.Join(e.dir, name)); err != nil {
			c.Log.Say("The plugin %s could not be removed: %v", name, err)
		}
	}
}

func (s *step) pluginsDir() string {
	return filepath.Join(cmp.Or(s.Getenv("PULUMI_HOME"), filepath.Join(s.Getenv("HOME"), ".pulumi")), "plugins")
}

// yamlPlugins returns the providers that the project's files name and that are not on
// PATH, and the versions that they ask for.
func (s *step) yamlPlugins(project config.Project) (providers, versions []string) {
	if attempt.SharesMachine() || (project.Runtime != "yaml" && !project.HasPackages) {
		return nil, nil
	}
	providers, versions = cache.YAMLPlugins(s.yamlProgram(project))
	return slices.DeleteFunc(providers, func(name string) bool { return s.Find("pulumi-resource-"+name) != "" }), versions
}

func (s *step) yamlProgram(project config.Project) (program []byte) {
	for _, name := range append([]string{filepath.Join(project.Main, "Main.yaml")}, config.ProjectFileNames...) {
		data, _ := os.ReadFile(filepath.Join(s.Source.ProjectDir, name))
		program = append(program, data...)
	}
	return program
}
