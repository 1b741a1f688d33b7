package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/workspace"
)

// draft is the list of stacks that init writes.
type draft struct {
	tree     *selection.Tree
	repo     *workspace.Repo
	existing existingState
	claims   selection.Claims

	// stacks holds those of names.
	stacks       map[string]workspace.Listed
	entries      []*draftEntry
	names, notes []string
	// lackBackend are the stacks that exist on an unknown backend, and lackPassphrase
	// those on a known one whose passphrase is unknown.
	lackBackend, lackPassphrase []string
}

func describeProjects(tree *selection.Tree, e existingState) (*draft, error) {
	d := &draft{tree: tree, repo: workspace.New(tree), existing: e, stacks: map[string]workspace.Listed{}}
	for _, dir := range tree.ProjectDirs() {
		if workspace.Vendored(dir) {
			d.note("Left out %s: its folder looks like vendored code or test data; add an entry if it should deploy.", dir)
			continue
		}
		project, err := selection.Locate(tree, dir)
		if _, isFault := errors.AsType[*selection.Fault](err); isFault {
			d.note("Left out %s: %v", dir, err)
			continue
		} else if err != nil {
			return nil, err
		}
		d.addProject(project)
	}
	d.arrange()
	for _, warning := range d.repo.Warnings() {
		d.note("warning: %v", warning)
	}
	if len(d.lackBackend) > 0 {
		d.note("A committed salt, key or secret shows that these stacks exist, but no backend is known for them: %s.\n"+
			"Run `stackrun init --force` with --backend URL (`pulumi whoami -v` prints it) and, if they have a passphrase, --passphrase NAME.", firstFew(d.lackBackend))
	}
	if len(d.lackPassphrase) > 0 {
		d.note("These stacks have a passphrase: %s.\nUnless their profile already has that passphrase, store it with `stackrun secret set NAME` "+
			"and run `stackrun init` again with --force and --passphrase NAME.", firstFew(d.lackPassphrase))
	}
	return d, nil
}

func (d *draft) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

func (d *draft) addProject(project selection.Project) {
	stacks := d.tree.StackNames(project)
	if len(stacks) == 0 {
		stacks = []string{config.DefaultStack}
	}
	for _, stack := range stacks {
		d.addStack(project, stack)
	}
}

// draftEntry is the stacks of a project that depend on the same.
type draftEntry struct {
	project           selection.Project
	stacks, dependsOn []string
}

// arrange puts the stacks into entries, with the order that their StackReferences ask for.
func (d *draft) arrange() {
	missing, doubts := workspace.NewReferences(d.repo).Order(d.stacks)
	for _, doubt := range doubts {
		d.note("%v", doubt)
	}
	upstreams := map[string][]string{}
	for _, dependency := range missing {
		// A project's name alone lets one entry stand for several stacks.
		short := strings.TrimSuffix(dependency.On, "/"+d.stacks[dependency.From].Settings.Stack)
		upstreams[dependency.From] = append(upstreams[dependency.From], short)
	}
	for _, name := range d.names {
		s := d.stacks[name]
		dependsOn := slices.Sorted(slices.Values(upstreams[name]))
		i := slices.IndexFunc(d.entries, func(e *draftEntry) bool { return e.project == s.Project && slices.Equal(e.dependsOn, dependsOn) })
		if i < 0 {
			i = len(d.entries)
			d.entries = append(d.entries, &draftEntry{project: s.Project, dependsOn: dependsOn})
		}
		d.entries[i].stacks = append(d.entries[i].stacks, s.Settings.Stack)
	}
}

func (d *draft) text() string {
	var text strings.Builder
	for _, e := range d.entries {
		fmt.Fprintf(&text, "  - dir: %s\n", quote(e.project.Dir))
		if len(e.stacks) == 1 {
			fmt.Fprintf(&text, "    stack: %s\n", quote(e.stacks[0]))
		} else {
			fmt.Fprintf(&text, "    stacks: [%s]\n", quoteAll(e.stacks))
		}
		if backend := e.project.Backend; d.existing.backend != "" && backend != "" && backend != d.existing.backend {
			// The default would win over Pulumi.yaml, and point the stacks away from their state.
			fmt.Fprintf(&text, "    backend: %s\n", quote(backend))
		}
		if len(e.dependsOn) > 0 {
			fmt.Fprintf(&text, "    dependsOn: [%s]\n", quoteAll(e.dependsOn))
		}
	}
	return text.String()
}

// addStack lists a stack, or says why it cannot.
func (d *draft) addStack(project selection.Project, stack string) {
	file := d.tree.ConfigFile(project, stack)
	if _, err := config.ParseStacks("", fmt.Appendf(nil, "stacks: [{stack: %s}]", quote(stack))); err != nil {
		d.note("Left out %s: %q is not a stack's name; rename or remove the file.", file, stack)
		return
	}
	settings := config.Stack{Stack: stack, Backend: cmp.Or(project.Backend, d.existing.backend)}
	target, _ := selection.NewTarget(settings, project)
	if d.claims.Add(target) != nil {
		d.note("Left out %s in %s: another folder has a project of the same name.", target.Name(), project.Dir)
		return
	}
	d.names = append(d.names, target.Name())
	d.stacks[target.Name()] = workspace.Listed{Project: project, Settings: settings}
	// A run checks for signs of state again, so an unreadable file costs only a hint.
	content, _, _ := d.tree.Content(file)
	if sign := config.StateSign(content); sign != "" && target.Backend == "" {
		d.lackBackend = append(d.lackBackend, target.Name())
	} else if sign == "encryptionsalt" && d.existing.passphrase == "" {
		d.lackPassphrase = append(d.lackPassphrase, target.Name())
	}
}

// firstFew lists the first few of many names.
func firstFew(names []string) string {
	const most = 5
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, ", ")
}

// quote writes text as a YAML value, with quotes if it needs them.
func quote(text string) string {
	encoded, _ := yaml.Marshal(&yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{
		{Kind: yaml.ScalarNode, Tag: "!!str", Value: text},
	}})
	return strings.TrimSuffix(strings.TrimPrefix(string(encoded), "["), "]\n")
}
