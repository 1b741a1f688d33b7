package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/config"
)

const initHeader = schemaLine + `# Which Pulumi stacks a push deploys. Check it with ` + "`stackrun validate`" + `.
version: 1
`

// initResult is what init reports.
type initResult struct {
	File   string   `json:"file"`
	Stacks []string `json:"stacks"`
}

func (a *app) initCommand() *cobra.Command {
	var force bool
	var existing existingState
	command := &cobra.Command{
		Use: "init", Short: "Write a stackrun.yaml for the Pulumi projects in this repository", Args: arguments(0, 0),
		Long: "Find the Pulumi projects and stacks in the current repository, and list them in a stackrun.yaml\n" +
			"at its root. Where a program has a StackReference to another stack, the entry gets a dependsOn.\n" +
			"A JSON Schema for editors is written beside the file.\n\n" +
			"If the stacks are already deployed, give --backend and --passphrase, so that stackrun uses their\n" +
			"existing state.",
		Example: "  stackrun init\n  stackrun init --backend s3://acme-state --passphrase acme-passphrase",
		RunE: func(command *cobra.Command, _ []string) error {
			defaults, err := existing.defaults()
			if err != nil {
				return err
			}
			root := repositoryRoot(command.Context())
			file, exists := settingsFile(root)
			if exists && !force {
				return usage("%s exists; edit it, or replace it with --force", file)
			}
			tree, err := readWorkTree(command.Context(), root)
			if err != nil {
				return err
			}
			d, err := describeProjects(tree, existing)
			if err != nil {
				return err
			}
			for _, note := range d.notes {
				a.warn("%s", note)
			}
			if len(d.names) == 0 {
				return usage("no Pulumi project was found; run this in a repository that has a Pulumi.yaml, or make one with `pulumi new`")
			}
			if err := writeSchema(root); err != nil {
				return err
			}
			if err := os.WriteFile(file, []byte(initHeader+defaults+"\nstacks:\n"+d.text()), 0o644); err != nil {
				return err
			}
			return show(a, initResult{file, d.names}, func() {
				a.printf("Wrote %s with these stacks:\n%s\nEach deploys from the default branch once the file is pushed, so remove any that should not.",
					file, indent(strings.Join(d.names, "\n")))
				a.printf("Also wrote %s beside it, with which editors check and complete the file. Commit both.", config.SchemaFile)
			})
		},
	}
	command.Flags().BoolVar(&force, "force", false, "replace stackrun.yaml if it exists")
	command.Flags().StringVar(&existing.backend, "backend", "", "the `URL` of the Pulumi backend that already holds the stacks' state")
	command.Flags().StringVar(&existing.passphrase, "passphrase", "", "the `NAME` of the stackrun secret that holds the stacks' passphrase (not the passphrase itself)")
	return command
}

// existingState says where the stacks that exist already are, and what opens them.
type existingState struct {
	backend, passphrase string
}

// defaults returns the defaults section of stackrun.yaml, checked as a push checks it.
func (e existingState) defaults() (string, error) {
	var lines string
	if e.backend != "" {
		lines = fmt.Sprintf("  backend: %s\n", quote(e.backend))
		_, err := config.ParseStacks("", []byte("stacks: []\ndefaults:\n"+lines))
		if problems, ok := errors.AsType[config.Problems](err); ok {
			return "", usage("--backend: %s", problems[0].Message)
		}
	}
	if e.passphrase != "" {
		if _, err := config.CheckSecretName(e.passphrase); err != nil {
			return "", usage("--passphrase: %w", err)
		}
		lines += fmt.Sprintf("  passphrase: {secret: %s}\n", quote(e.passphrase))
	}
	if lines == "" {
		return "", nil
	}
	return "\ndefaults:\n" + lines, nil
}
