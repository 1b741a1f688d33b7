package cli

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/safefile"
	"github.com/stackrun/stackrun/internal/schema"
)

// schemaLine tells editors where the schema is, from the folder of stackrun.yaml.
const schemaLine = "# yaml-language-server: $schema=./" + config.SchemaFile + "\n"

func (a *app) schemaCommand() *cobra.Command {
	var installation bool
	command := &cobra.Command{
		Use: "schema", Short: "Print the JSON Schema of stackrun.yaml, for editors", Args: arguments(0, 0),
		Long: "Print the JSON Schema with which an editor checks and completes stackrun.yaml. `stackrun init`\n" +
			"writes it to stackrun.schema.json; use this command to renew that file after an upgrade.",
		Example: "  stackrun schema > " + config.SchemaFile + "\n  stackrun schema --installation > installation.schema.json",
		RunE: func(*cobra.Command, []string) error {
			declare := schema.Stacks
			if installation {
				declare = schema.Installation
			}
			_, err := a.out.Write(declare().JSON())
			return err
		},
	}
	command.Flags().BoolVar(&installation, "installation", false, "print the schema of the installation file instead")
	return command
}

// writeSchema puts the file that [schemaLine] names at a repository's root. A link of
// that name is replaced, not followed.
func writeSchema(root string) error {
	file := filepath.Join(root, config.SchemaFile)
	if err := safefile.Replace(file, schema.Stacks().JSON()); err != nil {
		return err
	}
	return os.Chmod(file, 0o644)
}
