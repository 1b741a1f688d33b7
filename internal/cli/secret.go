package cli

import (
	"cmp"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/secrets"
)

func (a *app) secretCommand() *cobra.Command {
	return group("secret", "Store, list and remove the secrets that settings refer to", a.secretSetCommand(), a.secretListCommand(), a.secretRemoveCommand())
}

func (a *app) secretSetCommand() *cobra.Command {
	var redeploy bool
	var urgent emergency
	set := &cobra.Command{
		Use: "set NAME", Short: "Store a secret, read from standard input", Args: arguments(1, 1),
		Long: "Store a secret, which settings can then refer to as `{secret: NAME}`. The value is read from\n" +
			"standard input, without its final line ending, and can be up to 8 KiB of text. On a terminal you\n" +
			"are asked for it.\n\n" +
			"Setting a secret starts no run unless you give --redeploy. To change several secrets together, set\n" +
			"each, and then run `stackrun redeploy --stale`.",
		Example: "  stackrun secret set db-password\n  stackrun secret set github-app-key < key.pem",
		RunE: func(command *cobra.Command, args []string) error {
			name, err := config.CheckSecretName(args[0])
			if err != nil {
				return usage("%w", err)
			}
			why, err := urgent.checked()
			if err != nil {
				return err
			}
			value, err := a.readSecret(name)
			if err != nil {
				return err
			}
			// Checked here too: JSON would quietly mend what is not UTF-8.
			if err := secrets.CheckValue(name, value); err != nil {
				return usage("%w", err)
			}
			set, err := send[protocol.SecretSet](command.Context(), a, http.MethodPut, "/secrets/"+name, protocol.SecretValue{Value: value, Redeploy: redeploy, Emergency: why})
			if err != nil {
				return err
			}
			return failIfRefused(set.Redeployed, show(a, set, func() { a.printSecretSet(set, redeploy) }))
		},
	}
	set.Flags().BoolVar(&redeploy, "redeploy", false, "deploy each stack that has another value again, with the code that it already runs")
	urgent.flags(set)
	return set
}

func (a *app) printSecretSet(set protocol.SecretSet, redeploy bool) {
	a.printf("Secret %s is set. Runs get it from now on.", set.Name)
	if len(set.Stale) > 0 && !redeploy {
		a.printf("These stacks were deployed with another value. `stackrun redeploy --stale` deploys them again:\n%s", indent(strings.Join(set.Stale, "\n")))
	}
	a.printRedeployed(set.Redeployed)
}

func (a *app) secretListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List the secrets, with the version that each stack has", Args: arguments(0, 0),
		Long: "List the secrets and the stacks that use them, with no values. A version identifies a value within\n" +
			"one profile, so two profiles show different versions of the same value.",
		Example: "  stackrun secret list",
		RunE: func(command *cobra.Command, _ []string) error {
			all, err := get[[]protocol.Secret](command.Context(), a, "/secrets")
			if err != nil {
				return err
			}
			return show(a, all, func() { a.printSecrets(all) })
		},
	}
}

func (a *app) printSecrets(all []protocol.Secret) {
	if len(all) == 0 {
		a.printf("There are no secrets. `stackrun secret set NAME` stores one.")
		return
	}
	rows := [][]string{{"SECRET", "CHANGED", "USED BY", "DEPLOYED VERSION"}}
	for _, secret := range all {
		changed := "not set"
		if secret.KeptAt != "" {
			changed = "kept at " + secret.KeptAt
		} else if secret.Changed != nil {
			changed = when(*secret.Changed)
		}
		if secret.Installation {
			rows = append(rows, []string{secret.Name, changed, "the installation", "-"})
		} else if len(secret.Users) == 0 {
			rows = append(rows, []string{secret.Name, changed, "nothing", "-"})
		}
		for _, user := range secret.Users {
			version := cmp.Or(user.Deployed, "-")
			if user.Stale {
				version += " (old; the current one is " + user.Current + ")"
			}
			rows = append(rows, []string{secret.Name, changed, user.Stack, version})
		}
	}
	a.table(rows)
}

func (a *app) secretRemoveCommand() *cobra.Command {
	var force bool
	command := &cobra.Command{
		Use: "rm NAME", Short: "Remove a secret", Args: arguments(1, 1),
		Long: "Remove a secret's value for good. stackrun refuses while the installation file uses the secret, or\n" +
			"while a stack refers to it or is deployed with it. A rollback to code that needs it will fail.",
		Example: "  stackrun secret rm old-token",
		RunE: func(command *cobra.Command, args []string) error {
			name, err := config.CheckSecretName(args[0])
			if err != nil {
				return usage("%w", err)
			}
			secret, err := send[protocol.Secret](command.Context(), a, http.MethodDelete, "/secrets/"+name+"?force="+strconv.FormatBool(force), protocol.None{})
			if err != nil {
				return err
			}
			return show(a, secret, func() { a.printf("Secret %s is removed.", name) })
		},
	}
	command.Flags().BoolVar(&force, "force", false, "remove it even though stacks use it, whose runs then fail")
	return command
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
