package workspace

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// The kinds of hazard, as their warnings.
const (
	fixedRole = "the provider assumes a hard-coded role, but previews and applies must use different roles; " +
		"name both under awsProfiles in the stack's profile, and set aws:profile (or the provider's profile) instead"
	imageBuild = "this builds a container image, but Fargate has no Docker daemon; " +
		"build it in CI and pass the digest as config, or set DOCKER_HOST or BUILDKIT_HOST under env to use a remote builder"
)

// hazard is a line that works on a laptop and not in a task.
type hazard struct {
	file    string
	line    int
	message string
}

var (
	roleKey  = regexp.MustCompile(`^aws(-native)?:assumeRoles?($|[.\[])`)
	roleARN  = regexp.MustCompile(`arn:aws[\w-]*:iam::`)
	testFile = regexp.MustCompile(`(^|/)(tests?/|__tests__/|test_[^/]*$)|[._](test|spec|d)\.\w+$`)
)

// Inspect adds to [Repo.Warnings] the hard-coded roles and the image builds of a
// stack, whose entry is in settingsFile, and of the libraries that it uses.
func (r *Repo) Inspect(p selection.Project, s config.Stack, settingsFile string) {
	for key, value := range s.Config {
		if roleKey.MatchString(key) && roleARN.MatchString(value.Text+string(value.JSON)) {
			r.warn(settingsFile, s.Line, "%s", fixedRole)
		}
	}
	found := slices.Clone(r.hazardsUnder(Need{path.Join(escape(p.ProgramDir), "**"), p.ProgramDir}))
	for _, need := range r.Needs(p) {
		found = append(found, r.hazardsUnder(need)...)
	}
	for _, file := range []string{r.projectFile(p), path.Join(p.ProgramDir, "Main.yaml"), r.tree.ConfigFile(p, s.ShortName())} {
		if r.isFile(file) {
			found = append(found, r.scan(file, yamlHazards)...)
		}
	}
	remoteBuilder := slices.ContainsFunc([]string{"DOCKER_HOST", "BUILDKIT_HOST", "BUILDX_BUILDER"}, func(name string) bool {
		_, set := s.Env[name]
		return set
	})
	for _, h := range found {
		if h.message != imageBuild || !remoteBuilder {
			r.warn(h.file, h.line, "%s", h.message)
		}
	}
}

// hazardsUnder leaves out what is no part of a program: tests, vendored and
// generated code, and other projects.
func (r *Repo) hazardsUnder(need Need) []hazard {
	return r.hazardsIn.get(need.Pattern, func() (found []hazard) {
		for _, file := range r.filesOf(need) {
			relative := strings.TrimPrefix(file, need.base+"/")
			if _, isSource := imageImports[path.Ext(file)]; !isSource || Vendored(relative) || testFile.MatchString(relative) || strings.HasPrefix(relative, "sdks/") {
				continue
			}
			if project, ok := r.nearest(path.Dir(file), config.ProjectFileNames...); !ok || within(project, need.base) {
				found = append(found, r.scan(file, sourceHazards)...)
			}
		}
		return found
	})
}

func (r *Repo) scan(file string, find func(file, text string) []hazard) []hazard {
	return r.hazards.get(file, func() []hazard {
		text, _ := r.text(file)
		return find(file, text)
	})
}
