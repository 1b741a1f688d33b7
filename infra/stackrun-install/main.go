// Command stackrun-install deploys, upgrades and removes an installation on AWS. It is apart
// from the CLI because it holds the CDK, which is large and needs Node.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/infra"
	"github.com/stackrun/stackrun/infra/installer"
	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/internal/account"
	"github.com/stackrun/stackrun/internal/protocol"
)

// version is set by `make dist`.
var version = "unreleased"

type options struct {
	file, region, cdk string
	yes               bool
}

func main() {
	var o options
	root := &cobra.Command{
		Use: "stackrun-install", Short: "Deploy, upgrade and remove stackrun in the AWS account of your credentials", Version: version,
		SilenceUsage: true, SilenceErrors: true, CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.PersistentFlags().StringVar(&o.file, "installation", cmp.Or(os.Getenv(protocol.EnvInstallation), protocol.InstallationFile), "the installation `FILE`")
	root.PersistentFlags().StringVar(&o.region, "region", "", "the AWS `REGION`, by default that of AWS_REGION or your AWS profile")

	check := &cobra.Command{
		Use: "check", Short: "Check the installation file against the account, and write the template to cdk.out", Args: cobra.NoArgs,
		RunE: o.run(func(ctx context.Context, i *installer.Installer, _ []string) error { return i.Check(ctx) }),
	}
	deploy := &cobra.Command{
		Use: "deploy [-- FLAGS OF CDK DEPLOY]", Short: "Check, and then create or upgrade the installation",
		Example: "  stackrun-install deploy\n  stackrun-install deploy -- --require-approval never",
		Args: func(command *cobra.Command, args []string) error {
			if len(args) > 0 && command.ArgsLenAtDash() != 0 {
				return fmt.Errorf("deploy takes no argument %q; name the file with --installation, and put the CDK's flags after --", args[0])
			}
			return nil
		},
		RunE: o.run(func(ctx context.Context, i *installer.Installer, args []string) error { return i.Deploy(ctx, args) }),
	}
	deploy.Flags().StringVar(&o.cdk, "cdk", "", "the `PATH` of the CDK's CLI; by default npx fetches version "+installer.CDKVersion)
	remove := &cobra.Command{
		Use: "remove", Short: "Delete the installation, and keep its state, secrets and history", Args: cobra.NoArgs,
		RunE: o.run(func(ctx context.Context, i *installer.Installer, _ []string) error {
			return i.Remove(ctx, func() error { return o.confirm(i.Release.Installation.Name) })
		}),
	}
	remove.Flags().BoolVar(&o.yes, "yes", false, "do not ask")

	root.AddCommand(check, deploy, remove)
	if err := root.Execute(); err != nil {
		fmt.Fprintln(os.Stderr, "stackrun-install:", err)
		os.Exit(1)
	}
}

func (o *options) run(act func(context.Context, *installer.Installer, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		i, err := o.open(command.Context())
		if err != nil {
			return err
		}
		return act(command.Context(), i, args)
	}
}

func (o *options) open(ctx context.Context) (*installer.Installer, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil, err
	}
	i := &installer.Installer{Synth: synth, CDK: []string{"npx", "--yes", "aws-cdk@" + installer.CDKVersion}, Out: os.Stdout}
	if o.cdk != "" {
		i.CDK = []string{o.cdk}
	}
	// The CLI is beside this program, so it starts the way that this did.
	folder, _ := filepath.Split(os.Args[0])
	i.CLI = folder + "stackrun"
	if i.Release, err = release.Open(o.file, cmp.Or(os.Getenv(release.EnvBinaries), filepath.Dir(self))); err != nil {
		return nil, err
	}
	i.Account, err = account.Open(ctx, o.region)
	return i, err
}

func synth(r *release.Release, dir string) error {
	if _, err := exec.LookPath("node"); err != nil {
		return errors.New("the CDK needs Node to write the template, and there is none on your PATH; install Node 22 or newer")
	}
	return infra.Synth(r, dir)
}

func (o *options) confirm(name string) error {
	if o.yes {
		return nil
	}
	fmt.Printf("To go on, type the installation's name, %s: ", name)
	if answer, _ := bufio.NewReader(os.Stdin).ReadString('\n'); strings.TrimSpace(answer) != name {
		return errors.New("nothing was removed; type the name, or pass --yes")
	}
	return nil
}
