package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"go.yaml.in/yaml/v3"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/selection"
)

const initHeader = `# Which Pulumi stacks a push deploys. Check it with ` + "`stackrun validate`" + `.
version: 1

defaults:
  # A change to these files runs nothing. Remove this if a program reads them.
  ignore: ["**/*.md"]

stacks:
`

// written is what init reports.
type written struct {
	File   string   `json:"file"`
	Stacks []string `json:"stacks"`
}

func (a *app) initCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use: "init", Short: "Write a stackrun.yaml for the Pulumi projects in this repository", Args: arguments(0, 0),
		RunE: func(command *cobra.Command, _ []string) error {
			root := repositoryRoot(command.Context())
			file, exists := settingsFile(root)
			if exists && !force {
				return usage("%s exists; edit it, or replace it with --force", file)
			}
			tree, err := readWorkTree(command.Context(), root)
			if err != nil {
				return err
			}
			entries, names, err := a.describeProjects(tree)
			if err != nil {
				return err
			}
			if len(names) == 0 {
				return usage("no Pulumi project was found; run this in a repository that has a Pulumi.yaml, or make one with `pulumi new`")
			}
			if err := os.WriteFile(file, []byte(initHeader+entries), 0o644); err != nil {
				return err
			}
			return show(a, written{file, names}, func() {
				a.printf("Wrote %s with these stacks:\n%s\nEach deploys from the default branch once the file is pushed, so remove any that should not.",
					file, indent(strings.Join(names, "\n")))
			})
		},
	}
	command.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return command
}

// describeProjects returns the entries for a tree's projects, and their stacks' names.
func (a *app) describeProjects(tree *selection.Tree) (entries string, names []string, err error) {
	var text strings.Builder
	var claims selection.Claims
	for _, dir := range tree.ProjectDirs() {
		project, err := selection.Locate(tree, dir)
		if _, isFault := errors.AsType[*selection.Fault](err); isFault {
			a.warn("Left out %s: %v", dir, err)
			continue
		} else if err != nil {
			return "", nil, err
		}
		stacks := tree.StackNames(project)
		if len(stacks) == 0 {
			stacks = []string{config.DefaultStack}
		}
		var kept []string
		for _, stack := range stacks {
			target, _ := selection.NewTarget(config.Stack{Stack: stack}, project)
			if claims.Add(target) != nil {
				a.warn("Left out %s in %s: another folder has a project of the same name.", target.Name(), dir)
				continue
			}
			kept, names = append(kept, quote(stack)), append(names, target.Name())
		}
		if len(kept) == 1 {
			fmt.Fprintf(&text, "  - dir: %s\n    stack: %s\n", quote(dir), kept[0])
		} else if len(kept) > 1 {
			fmt.Fprintf(&text, "  - dir: %s\n    stacks: [%s]\n", quote(dir), strings.Join(kept, ", "))
		}
	}
	return text.String(), names, nil
}

// quote writes text as a YAML value, with quotes if it needs them.
func quote(text string) string {
	encoded, _ := yaml.Marshal(&yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle, Content: []*yaml.Node{
		{Kind: yaml.ScalarNode, Tag: "!!str", Value: text},
	}})
	return strings.TrimSuffix(strings.TrimPrefix(string(encoded), "["), "]\n")
}
