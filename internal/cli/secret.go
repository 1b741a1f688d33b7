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

func (a *app) secretCommand() *cobra.Command {
	var redeploy bool
	set := &cobra.Command{
		Use: "set NAME", Short: "Store a secret, read from standard input", Args: arguments(1, 1),
		Long: "Store a secret, which settings can then refer to as `{secret: NAME}`. The value is read from\n" +
			"standard input, without its final line ending, and can be up to 8 KiB of text. On a terminal you\n" +
			"are asked for it.\n\n" +
			"Setting a secret starts no run unless you give --redeploy.",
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
			set, err := send[protocol.SecretSet](command.Context(), a, http.MethodPut, "/secrets/"+name, protocol.SecretValue{Value: value, Redeploy: redeploy})
			if err != nil {
				return err
			}
			return show(a, set, func() { a.printSecretSet(set, redeploy) })
		},
	}
	set.Flags().BoolVar(&redeploy, "redeploy", false, "start an up of each stack that was deployed with a different value")
	return group("secret", "Store the secrets that settings refer to", set)
}

func (a *app) printSecretSet(set protocol.SecretSet, redeploy bool) {
	a.printf("Secret %s is set. Runs get it from now on.", set.Name)
	if len(set.Stale) > 0 && !redeploy {
		a.printf("These stacks were deployed with another value. To deploy them, set the secret again with --redeploy:\n%s", indent(strings.Join(set.Stale, "\n")))
	}
	for _, run := range set.Runs {
		a.printRunLine(run)
	}
	for _, reason := range set.Refused {
		a.printf("Not queued: %s.", reason)
	}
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
