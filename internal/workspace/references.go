package workspace

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

// unknown stands for a part of a name that only running the program would tell.
const unknown = "\x00"

// Reference is a StackReference of a stack's program.
type Reference struct {
	File string
	Line int
	// Stack is the <project>/<stack> that it reads, or "" if that could not be worked out.
	Stack string
}

// References finds the StackReferences of stacks. It reads text and runs nothing, so
// it says where it does not know a name rather than guess one.
type References struct {
	repo     *Repo
	sources  memo[string, *source]
	programs memo[selection.Project, *program]
}

// NewReferences returns the References of a repository's programs.
func NewReferences(repo *Repo) *References { return &References{repo: repo} }

// Of returns the references that a project's program makes as one of its stacks.
func (r *References) Of(p selection.Project, s config.Stack) []Reference {
	stack := &stackFacts{project: p.Name, stack: s.ShortName(), config: r.config(p, s)}
	var found []Reference
	for _, file := range []string{r.repo.projectFile(p), path.Join(p.ProgramDir, "Main.yaml")} {
		found = append(found, yamlReferences(file, r.document(file), stack)...)
	}
	found = append(found, r.programs.get(p, func() *program { return r.program(p) }).references(stack)...)
	slices.SortFunc(found, func(a, b Reference) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Stack, b.Stack))
	})
	return slices.Compact(found)
}

// stackFacts is what a program can learn of the stack that it runs as.
type stackFacts struct {
	project, stack string
	// config holds values by their full keys.
	config map[string]string
}

// setting returns "" for a key that is not set.
func (s *stackFacts) setting(key string) string { return s.config[s.qualify(key)] }

func (s *stackFacts) qualify(key string) string {
	if strings.Contains(key, ":") {
		return key
	}
	return s.project + ":" + key
}

// resolve reads a name as Pulumi does: one without three parts is a stack of the same project.
func (s *stackFacts) resolve(name string) string {
	parts := strings.Split(name, "/")
	project, stack := s.project, parts[len(parts)-1]
	if len(parts) == 3 {
		project = parts[1]
	}
	// An unknown part may hold slashes of its own, unless both are in sight.
	if len(parts) > 3 || project == "" || stack == "" || strings.Contains(project+stack, unknown) || (len(parts) < 3 && strings.Contains(name, unknown)) {
		return ""
	}
	return project + "/" + stack
}

// config merges a stack's config as a run does: the project's, the stack's file, and then stackrun.yaml.
func (r *References) config(p selection.Project, s config.Stack) map[string]string {
	values := map[string]string{}
	facts := stackFacts{project: p.Name}
	for _, file := range []string{r.repo.projectFile(p), r.repo.tree.ConfigFile(p, s.ShortName())} {
		for key, value := range pairs(child(r.document(file), "config")) {
			if value.Kind == yaml.ScalarNode {
				values[facts.qualify(key)] = value.Value
			} else if given := cmp.Or(child(value, "value").Value, child(value, "default").Value); given != "" || file != r.repo.projectFile(p) {
				values[facts.qualify(key)] = cmp.Or(given, unknown)
			}
		}
	}
	for key, value := range s.Config {
		values[facts.qualify(key)] = cmp.Or(value.Text, unknown)
	}
	return values
}

// document returns an empty node for a file that does not parse, which Pulumi will report.
func (r *References) document(file string) *yaml.Node {
	var document yaml.Node
	text, _ := r.repo.text(file)
	if yaml.Unmarshal([]byte(text), &document) != nil || len(document.Content) == 0 {
		return &yaml.Node{}
	}
	return document.Content[0]
}

// languages holds the extensions of each runtime's source files.
var languages = map[string]string{
	"nodejs": ".ts .mts .cts .js .mjs .cjs", "bun": ".ts .mts .cts .js .mjs .cjs",
	"python": ".py", "go": ".go", "dotnet": ".cs", "java": ".java",
}

// program reads a project's sources and its libraries'. It leaves out tests, vendored and
// generated code, and other projects.
func (r *References) program(p selection.Project) *program {
	runtime := child(r.document(r.repo.projectFile(p)), "runtime")
	extensions := strings.Fields(languages[cmp.Or(runtime.Value, child(runtime, "name").Value)])
	found := &program{own: map[*source]bool{}}
	for i, need := range append([]Need{{Pattern: path.Join(escape(p.ProgramDir), "**"), base: p.ProgramDir}}, r.repo.Needs(p)...) {
		for _, file := range r.repo.filesOf(need) {
			relative := strings.TrimPrefix(file, need.base+"/")
			if !slices.Contains(extensions, path.Ext(file)) || Vendored(relative) || testFile.MatchString(relative) || strings.HasPrefix(relative, "sdks/") {
				continue
			}
			if project, ok := r.repo.nearest(path.Dir(file), config.ProjectFileNames...); ok && !within(project, need.base) {
				continue
			}
			s := r.sources.get(file, func() *source {
				text, _ := r.repo.text(file)
				return newSource(file, text)
			})
			if _, listed := found.own[s]; !listed {
				found.sources = append(found.sources, s)
				found.own[s] = i == 0
			}
		}
	}
	return found
}
