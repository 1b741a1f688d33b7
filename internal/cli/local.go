package cli

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/job"
	"github.com/stackrun/stackrun/internal/local"
	"github.com/stackrun/stackrun/internal/telemetry"
)

func (a *app) localCommand() *cobra.Command {
	options := local.Options{Messages: a.err}
	var verbose bool
	var clock string
	command := &cobra.Command{
		Use: "local", Short: "Run stackrun on this machine, with a Git remote to push to", Args: arguments(0, 0),
		Long: "Run all of stackrun on this machine, with no AWS account, until you press Ctrl-C. It prints a\n" +
			"Git remote to push to and a link to the dashboard. Other stackrun commands find it by\n" +
			"themselves.\n\n" +
			"Runs use the git and pulumi on your PATH. Pulumi programs run as you, and can read whatever you\n" +
			"can.",
		Example: "  stackrun local\n  stackrun local --dir /tmp/try --listen 127.0.0.1:8080 --pass-env AWS_PROFILE",
		RunE: func(command *cobra.Command, _ []string) error {
			if clock != "" {
				start, err := time.Parse(time.RFC3339, clock)
				if err != nil {
					return usage("--clock takes a time such as 2027-03-28T00:59:50Z")
				}
				options.Skew = time.Until(start)
			}
			level := slog.LevelWarn
			if verbose {
				level = slog.LevelInfo
			}
			slog.SetDefault(telemetry.Text(a.err, level))
			err := a.serveLocal(command.Context(), options)
			if _, wrong := errors.AsType[*local.ConfigError](err); wrong {
				return usage("%w", err)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:0", "the loopback `ADDRESS` to serve on; port 0 reuses the last port if it is free, and otherwise picks one")
	flags.StringVar(&options.Installation, "installation", "", "an installation `FILE`, to use profiles or a real Git host")
	flags.StringSliceVar(&options.PassEnv, "pass-env", nil, "the `NAMES` of environment variables to pass to Pulumi programs; NAME* passes all that start with NAME")
	flags.StringVar(&clock, "clock", "", "start stackrun's clock at this `TIME`, such as 2027-03-28T00:59:50Z, to try out schedules and windows")
	flags.BoolVarP(&verbose, "verbose", "v", false, "log each step, from a push to the end of its runs")
	return command
}

func (a *app) serveLocal(ctx context.Context, options local.Options) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	options.Runner = []string{self, "runner"}
	options.Dir = a.dir
	if options.Dir == "" {
		if options.Dir, err = local.DefaultDir(); err != nil {
			return usage("%w", err)
		}
	}
	options.Ready = func(info local.Info) {
		_ = show(a, info, func() {
			a.printf("stackrun is running at %s, with its data in %s.", info.URL, options.Dir)
			a.printf("This link signs you in to the dashboard, once:\n\n  %s\n", info.SignIn)
			a.printf("In a repository that has a stackrun.yaml (`stackrun init` writes one):\n\n  git push %s/NAME.git main\n", info.Git)
		})
		if _, err := exec.LookPath("pulumi"); err != nil {
			a.warn("pulumi is not on PATH, so runs will fail. Install it, then restart `stackrun local`.")
		}
	}

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	abandon := make(chan struct{})
	go func() {
		<-signals
		stop()
		<-signals
		close(abandon)
	}()
	return local.Serve(ctx, options, abandon)
}

// runnerCommand is how local mode starts its runners from the same binary.
func runnerCommand() *cobra.Command {
	return &cobra.Command{
		Use: "runner", Hidden: true, Args: arguments(0, 0),
		RunE: func(*cobra.Command, []string) error { return job.Main() },
	}
}
