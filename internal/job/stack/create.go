package stack

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/inventory"
	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// create does what a run has to about a stack that has no state.
func (s *Stack) create(ctx context.Context) error {
	job := s.Job
	imports := job.Repair.Settle && slices.ContainsFunc(job.Interrupted, func(c lifecycle.Create) bool { return !c.Forget })
	if s.Kind().TearsDown || (job.Operation == lifecycle.Mend && job.Repair.Restore == "" && !imports) {
		return &attempt.EarlyExit{Verdict: lifecycle.VerdictSucceeded, Reason: "the stack has no state"}
	}
	if job.Operation == lifecycle.Inventory && !job.Deployed {
		s.Found.StoredInventory = inventory.Inventory{}.Encode()
		return &attempt.EarlyExit{Verdict: lifecycle.VerdictSucceeded, Reason: "the stack has no state"}
	}
	if err := s.mayCreate(); err != nil && !job.Scratch {
		return attempt.Stopped("%v", err)
	}
	if !job.Operation.Writes() {
		return s.previewAsNew(ctx)
	}
	s.Log.Say("The stack has no state yet, so it is created.")
	return s.Pulumi.Create(ctx)
}

// mayCreate refuses to create a stack whose state is probably somewhere else:
// doing so would make a second copy of everything in it.
func (s *Stack) mayCreate() error {
	job := s.Job
	place, _, _ := strings.Cut(job.Backend, "?")
	missing := fmt.Sprintf("stack %s has no state in %s", job.PulumiStack, place)
	const remedy = "set backend to where its state is, or `create: true` to start from nothing"
	switch create := job.Settings.Create; {
	case !s.Kind().RunsProgram:
		return fmt.Errorf("%s, so there is nothing to work on", missing)
	case job.Formerly != "":
		return s.renamed()
	case job.Settings.Creates():
		return nil
	case create != nil:
		return fmt.Errorf("%s, and create is false; %s", missing, remedy)
	case job.Deployed && s.Files != nil:
		return fmt.Errorf("%s, though it has been deployed; if it was lost, `stackrun restore %s` puts its newest copy back; if not, %s", missing, job.Stack, remedy)
	case job.Deployed:
		return fmt.Errorf("%s, though it has been deployed; %s", missing, remedy)
	}
	file, data := s.Source.ReadConfig(job.Settings.ShortName())
	if sign := config.StateSign(data); sign != "" {
		return fmt.Errorf("%s, but the %s in %s says that it exists somewhere; %s", missing, sign, file, remedy)
	}
	return nil
}

func (s *Stack) renamed() error {
	job := s.Job
	project, stack, _ := strings.Cut(job.Formerly, "/")
	now := job.Project + "/" + job.Settings.ShortName()
	files := fmt.Sprintf("rename Pulumi.%s.yaml to Pulumi.%s.yaml", stack, job.Settings.ShortName())
	if project != job.Project {
		files = fmt.Sprintf("change each config key that starts with %q to start with %q, in Pulumi.%s.yaml and stackrun.yaml", project+":", job.Project+":", stack)
	}
	anew := "set `create: true`"
	if job.Settings.Creates() {
		anew = "take its entry out in one push, and put it back in the next under a name that has not been used"
	}
	return fmt.Errorf("%s seems to be %s renamed, and would create everything again; nothing was changed.\n"+
		"To keep the resources: in a checkout that has the old name, run `pulumi stack rename organization/%[1]s --stack %[3]s`; "+
		"%[4]s; then push, or %[5]s.\nIf it is a new stack, %[6]s", now, job.Formerly, stack, files, job.Again, anew)
}
