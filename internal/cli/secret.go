package cli

import (
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets"
)

// group returns a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	command := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	command.AddCommand(commands...)
	return command
}

func (a *app) secretCommand() *cobra.Command {
	return group("secret", "Store the secrets that settings refer to", &cobra.Command{
		Use: "set NAME", Short: "Store a secret, read from standard input", Args: arguments(1, 1),
		Example: "  stackrun secret set db-password\n  stackrun secret set github-app-key < key.pem",
		RunE: func(command *cobra.Command, args []string) error {
			name, err := config.CheckSecretName(args[0])
			if err != nil {
				return usage("%w", err)
			}
			value, err := a.readSecret(name)
			if err != nil {
				return err
			}
			// Checked here too: JSON would quietly mend what is not UTF-8.
			if err := secrets.CheckValue(name, value); err != nil {
				return usage("%w", err)
			}
			if _, err := send[protocol.None](command.Context(), a, http.MethodPut, "/secrets/"+name, protocol.SecretValue{Value: value}); err != nil {
				return err
			}
			return show(a, struct {
				Name string `json:"name"`
			}{name}, func() { a.printf("Secret %s is set. Runs get it from now on; setting it starts none.", name) })
		},
	})
}

// readSecret reads a value, less one final line end.
func (a *app) readSecret(name string) (string, error) {
	if keyboard, present := a.keyboard(); present {
		a.warn("Value of %s (not shown):", name)
		value, err := term.ReadPassword(int(keyboard.Fd()))
		return string(value), err
	}
	data, err := io.ReadAll(io.LimitReader(a.in, secrets.MaxSize+3))
	value, ended := strings.CutSuffix(string(data), "\n")
	if ended {
		value = strings.TrimSuffix(value, "\r")
	}
	return value, err
}
