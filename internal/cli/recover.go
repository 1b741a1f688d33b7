package cli

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/terminal"
)

// shellQuote makes a word safe to paste. A URN holds $, and any name that a program likes.
func shellQuote(word string) string {
	return "'" + strings.ReplaceAll(terminal.Line(word), "'", `'\''`) + "'"
}

// printInterrupted prints the commands that settle a stack's interrupted creates.
func (a *app) printInterrupted(stack protocol.Stack) {
	if len(stack.Interrupted) == 0 {
		return
	}
	if slices.ContainsFunc(stack.Interrupted, func(c protocol.Interrupted) bool { return c.ID != "" }) {
		a.printf("\nA run crashed, and someone wrote the state before its journal was folded in. So the state lacks resources that the run made.\n"+
			"To import all those that are shown with an ID: stackrun recover %s --from-journal\n"+
			"Or look for each in the cloud, and run one of its two commands:", stack.Name)
	} else {
		a.printf("\nThese resources were being created when a run crashed. Look for each in the cloud, and run one of its two commands:")
	}
	for _, create := range stack.Interrupted {
		note := ""
		if create.ID != "" {
			note = " (only in the journal, as " + terminal.Line(create.ID) + ")"
		}
		if create.Decided {
			note += " (decided; run a command below to change the decision)"
		}
		a.printf("\n  %s%s\n    it exists:   stackrun recover %s --import %s\n    it does not: stackrun recover %[3]s --forget %[5]s",
			terminal.Line(create.URN), note, stack.Name, shellQuote(create.URN+"="+cmp.Or(create.ID, "ID")), shellQuote(create.URN))
	}
}

// splitImport divides URN=ID. Either may hold an =, so the known URNs decide where.
func splitImport(text string, known []protocol.Interrupted) (urn, id string) {
	urn, id, _ = strings.Cut(text, "=")
	for _, create := range known {
		if rest, ok := strings.CutPrefix(text, create.URN+"="); ok && len(create.URN) >= len(urn) {
			urn, id = create.URN, rest
		}
	}
	return urn, id
}

func (a *app) recoverCommand() *cobra.Command {
	var imports, forget []string
	var wait, fromJournal bool
	command := &cobra.Command{
		Use: "recover STACK", Short: "Tell stackrun whether the resources that a crashed run was creating exist", Args: arguments(1, 1),
		Long: "If a run crashes while it creates a resource, stackrun cannot know whether the resource exists,\n" +
			"so nothing writes to the stack until you say. `stackrun explain STACK` lists these resources.\n" +
			"Look for each in your cloud, and pass it to --import if it exists or to --forget if it does not.\n\n" +
			"Once you have decided on all of them, a run repairs the state, and the stack's waiting runs\n" +
			"continue.",
		Example: "  stackrun recover app/prod --import 'urn:pulumi:prod::app::aws:s3/bucket:Bucket::logs=logs-1a2b3c'",
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			e, err := get[protocol.Explanation](ctx, a, "/explanation", "stack", args[0])
			if err != nil {
				return err
			}
			request := protocol.Recovery{Stack: args[0], Import: map[string]string{}, Forget: forget}
			for _, create := range e.Stack.Interrupted {
				if fromJournal && create.ID != "" && !create.Decided && !slices.Contains(forget, create.URN) {
					request.Import[create.URN] = create.ID
				}
			}
			if len(request.Import)+len(imports)+len(forget) == 0 {
				a.printInterrupted(e.Stack)
				return usage("give --import URN=ID or --forget URN; %s has %s", e.Stack.Name, lifecycle.Count(len(e.Stack.Interrupted), "interrupted create"))
			}
			for _, text := range imports {
				urn, id := splitImport(text, e.Stack.Interrupted)
				request.Import[urn] = id
			}
			recovered, err := send[protocol.Recovered](ctx, a, http.MethodPost, "/recoveries", request)
			if err != nil {
				return err
			}
			if (wait || a.detailed) && recovered.Run != nil {
				return a.awaitRun(ctx, recovered.Run.ID)
			}
			return show(a, recovered, func() {
				if recovered.Run != nil {
					a.printf("Run %s repairs the state, and the stack's waiting runs continue after it.", recovered.Run.ID)
					return
				}
				a.printf("Noted. stackrun repairs the state once you have decided on the remaining resources too.")
				recovered.Stack.Interrupted = slices.DeleteFunc(recovered.Stack.Interrupted, func(c protocol.Interrupted) bool { return c.Decided })
				a.printInterrupted(recovered.Stack)
			})
		},
	}
	command.Flags().StringArrayVar(&imports, "import", nil, "the `URN=ID` of a resource that exists, where ID is its ID in the cloud; can be repeated")
	command.Flags().StringArrayVar(&forget, "forget", nil, "the `URN` of a resource that does not exist; can be repeated")
	command.Flags().BoolVar(&fromJournal, "from-journal", false, "import each undecided resource whose ID a crashed run's journal has")
	command.Flags().BoolVar(&wait, "wait", false, "print the log of the run that repairs the state, and exit with 1 unless it succeeds")
	a.detailedFlag(command)
	return command
}
