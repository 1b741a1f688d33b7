package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/account"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/safefile"
)

// login is a saved way into an installation on AWS.
type login struct {
	Installation string    `json:"installation"`
	Region       string    `json:"region"`
	URL          string    `json:"url"`
	Token        string    `json:"token"`
	Expires      time.Time `json:"expires"`
}

func loginFile() (string, error) {
	dir, err := os.UserConfigDir()
	return filepath.Join(dir, "stackrun", "login.json"), err
}

func readLogin() (saved login, err error) {
	file, err := loginFile()
	if err != nil {
		return saved, os.ErrNotExist
	}
	data, err := os.ReadFile(file)
	if err != nil {
		return saved, err
	}
	return saved, json.Unmarshal(data, &saved)
}

// installationFlags name an installation on AWS.
type installationFlags struct{ name, region string }

func (p *installationFlags) flags(command *cobra.Command) {
	command.Flags().StringVar(&p.name, "name", "", "the installation's `NAME` (default: that of the last login, or else stackrun)")
	command.Flags().StringVar(&p.region, "region", "", "the installation's AWS `REGION` (default: AWS_REGION, then that of the last login, then your AWS profile's)")
}

// resolved fills in what the flags left out.
func (p installationFlags) resolved() installationFlags {
	saved, _ := readLogin()
	return installationFlags{cmp.Or(p.name, saved.Installation, config.DefaultName), cmp.Or(p.region, os.Getenv("AWS_REGION"), saved.Region)}
}

func (a *app) loginCommand() *cobra.Command {
	var where installationFlags
	var lasts time.Duration
	command := &cobra.Command{
		Use: "login", Short: "Log in to an installation on AWS, with your AWS credentials", Args: arguments(0, 0),
		Long: "Use your AWS credentials to create an admin token for an installation, and save it for later\n" +
			"commands. The credentials have to be allowed to write to the installation's DynamoDB table. For\n" +
			"people and CI jobs that should have fewer rights, use `stackrun token create`.",
		Example: "  AWS_PROFILE=platform stackrun login\n  stackrun login --for 1h --json | jq -r .token",
		RunE: func(command *cobra.Command, _ []string) error {
			if lasts <= 0 {
				return usage("--for must be a positive duration, such as 12h")
			}
			ctx := command.Context()
			where := where.resolved()
			aws, err := account.Open(ctx, where.region)
			if err != nil {
				return usage("%w", err)
			}
			deployment, err := aws.Find(ctx, where.name)
			if err != nil {
				return usage("%w", err)
			}
			saved := login{Installation: where.name, Region: aws.AWS.Region, URL: strings.TrimRight(deployment.URL, "/"), Expires: time.Now().Add(lasts).UTC()}
			if saved.Token, err = aws.MintToken(ctx, deployment, saved.Expires); err != nil {
				return err
			}
			file, err := loginFile()
			if err != nil {
				return err
			}
			encoded, _ := json.Marshal(saved)
			if err := safefile.Replace(file, encoded); err != nil {
				return err
			}
			return show(a, saved, func() {
				a.printf("Logged in to %s in %s as %s, until %s.", where.name, saved.Region, aws.Caller, when(saved.Expires))
			})
		},
	}
	where.flags(command)
	command.Flags().DurationVar(&lasts, "for", 12*time.Hour, "how long the login lasts")
	return command
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout", Short: "Forget the saved login", Args: arguments(0, 0),
		Long: "Delete the login that `stackrun login` saved on this machine. Its token stays valid until it\n" +
			"expires, unless you end it with `stackrun token revoke`.",
		Example: "  stackrun logout",
		RunE: func(*cobra.Command, []string) error {
			file, err := loginFile()
			if err == nil {
				err = os.Remove(file)
			}
			if err != nil && !errors.Is(err, os.ErrNotExist) {
				return err
			}
			return show(a, struct{}{}, func() { a.printf("No login is saved any more.") })
		},
	}
}

func (a *app) dashboardCommand() *cobra.Command {
	return &cobra.Command{
		Use: "dashboard [RUN]", Short: "Print a link that signs your browser in to the dashboard", Args: arguments(0, 1),
		Long: "Print a link that signs a browser in to the dashboard, with your rights. The link works once,\n" +
			"within 10 minutes. With RUN, it opens that run's page.",
		Example: "  stackrun dashboard\n  stackrun dashboard " + exampleRun,
		RunE: func(command *cobra.Command, args []string) error {
			link, err := send[protocol.SignInLink](command.Context(), a, http.MethodPost, "/links", protocol.None{})
			if err != nil {
				return err
			}
			if len(args) > 0 {
				link.Path += "&next=" + url.QueryEscape(protocol.RunPage(args[0]))
			}
			answer := struct {
				URL string `json:"url"`
				protocol.SignInLink
			}{strings.TrimRight(a.connection.URL, "/") + link.Path, link}
			return show(a, answer, func() { a.printf("%s", answer.URL) })
		},
	}
}
