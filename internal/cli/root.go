package cli

import "github.com/spf13/cobra"

// root returns the tree of commands.
func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "stackrun",
		Short: "Turn Git pushes into Pulumi runs",
		Long: "stackrun turns Git pushes into Pulumi runs. This command sets it up, shows what it is doing, and\n" +
			"acts on stacks and runs.\n\n" +
			"It talks to the first of these that it finds: the local instance in --dir, the installation in\n" +
			"STACKRUN_URL and STACKRUN_TOKEN, a running local instance, or the login that `stackrun login`\n" +
			"saved. In GitHub Actions, STACKRUN_URL alone makes it use the job's OpenID Connect token.\n\n" +
			"It exits with 0 on success, 1 if a run or a check failed or stackrun refused the request, and 2\n" +
			"for wrong usage or configuration. With --detailed-exit-code, 3 means changes or drift.",
		Example:       "  stackrun init\n  git push && stackrun watch\n  stackrun explain network/prod",
		Version:       Version(),
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRun: func(*cobra.Command, []string) { a.began = true },
	}
	root.SetOut(a.out)
	root.SetErr(a.err)
	root.SetFlagErrorFunc(suggestFlag)
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the result as JSON")
	root.PersistentFlags().StringVar(&a.dir, "dir", "", "use the local instance whose data is in this `FOLDER` (default: ~/.stackrun/local, or the one started last)")
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Set up:", []*cobra.Command{
			a.initCommand(), a.validateCommand(), a.localCommand(), a.loginCommand(), a.logoutCommand(),
			a.tokenCommand(), a.secretCommand(), a.repoCommand(), a.doctorCommand(), a.backfillCommand(), a.importCommand(), a.schemaCommand(),
		}},
		{"Look:", []*cobra.Command{
			a.stacksCommand(), a.graphCommand(), a.explainCommand(), a.outputsCommand(), a.findCommand(), a.historyCommand(), a.compareCommand(),
			a.runsCommand(), a.showCommand(), a.logsCommand(), a.watchCommand(), a.waitCommand(), a.reposCommand(), a.statusesCommand(),
			a.freezesCommand(), a.deliveriesCommand(), a.auditCommand(), a.dashboardCommand(),
		}},
		{"Act:", []*cobra.Command{
			a.runCommand(), a.setCommand(), a.rollbackCommand(), a.revertCommand(), a.pauseCommand(), a.resumeCommand(), a.unpinCommand(),
			a.freezeCommand(), a.thawCommand(), a.redeployCommand(), a.recoverCommand(), a.restoreCommand(), a.unlockCommand(),
			a.pulumiCommand(), a.cancelCommand(), a.approveCommand(), a.rejectCommand(),
		}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(runnerCommand())
	addBuiltIns(root)
	a.addCompletions(root)
	return root
}
