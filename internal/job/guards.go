package job

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// selectStack opens the stack, or creates it if that can surprise nobody, and returns its state.
func (r *runner) selectStack(ctx context.Context) (state pulumi.State, err error) {
	job := r.job
	r.step(ctx, lifecycle.PhaseOpen, "opening stack %s with Pulumi %s", job.PulumiStack, r.workspace.Version())
	if job.Scratch {
		r.warn("its profile may not read the state of %s, so it is previewed as if it had none", job.Stack)
	} else if job.Operation.Writes() || r.files == nil || !r.files.Untouched() {
		var exists bool
		if state, exists, err = r.workspace.Select(ctx); err != nil || exists {
			if r.result.Before = state.Digest(); state.Project() != "" && state.Project() != job.Project {
				// In the flat layout, a stack's name alone says where its state is.
				return state, stopped("the state of stack %s holds the resources of project %s, not %s; give each its own backend or stack name",
					job.PulumiStack, state.Project(), job.Project)
			}
			if err == nil && job.StandIns != nil && !r.onService() {
				// Pulumi's service is reached with a token that opens every secret anyway.
				return state, r.previewCopy(ctx, state)
			}
			return state, r.explainDamage(ctx, err)
		}
	}
	imports := job.Repair.Settle && slices.ContainsFunc(job.Interrupted, func(c lifecycle.Create) bool { return !c.Forget })
	if r.tearsDown() || (job.Operation == lifecycle.Mend && job.Repair.Restore == "" && !imports) {
		return state, &standstill{verdict: lifecycle.VerdictSucceeded, reason: "the stack has no state"}
	}
	if err := r.mayCreate(); err != nil && !job.Scratch {
		return state, stopped("%v", err)
	}
	if job.Operation == lifecycle.Preview {
		return state, r.previewAsNew(ctx)
	}
	r.log.say("The stack has no state yet, so it is created.")
	return state, r.workspace.Create(ctx)
}

// mayCreate refuses to create a stack whose state is probably somewhere else:
// doing so would make a second copy of everything in it.
func (r *runner) mayCreate() error {
	job := r.job
	place, _, _ := strings.Cut(job.Backend, "?")
	missing := fmt.Sprintf("stack %s has no state in %s", job.PulumiStack, place)
	const remedy = "set backend to where its state is, or `create: true` to start from nothing"
	switch create := job.Settings.Create; {
	case job.Operation != lifecycle.Up && job.Operation != lifecycle.Preview:
		return fmt.Errorf("%s, so there is nothing to work on", missing)
	case job.Formerly != "":
		return r.renamed()
	case job.Settings.Creates():
		return nil
	case create != nil:
		return fmt.Errorf("%s, and create is false; %s", missing, remedy)
	case job.Deployed && r.files != nil:
		return fmt.Errorf("%s, though it has been deployed; if it was lost, `stackrun restore %s` puts its newest copy back; if not, %s", missing, job.Stack, remedy)
	case job.Deployed:
		return fmt.Errorf("%s, though it has been deployed; %s", missing, remedy)
	}
	file, data := r.readConfig(job.Settings.ShortName())
	if sign := config.StateSign(data); sign != "" {
		return fmt.Errorf("%s, but the %s in %s says that it exists somewhere; %s", missing, sign, file, remedy)
	}
	return nil
}

func (r *runner) renamed() error {
	job := r.job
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

// standstill ends an attempt that has found a reason not to go on.
type standstill struct {
	verdict        lifecycle.Verdict
	reason, digest string
	creates        []lifecycle.Create
}

func (e *standstill) Error() string { return e.reason }

func needsApproval(reason, digest string) error {
	return &standstill{verdict: lifecycle.VerdictPlanned, reason: reason, digest: digest}
}

// stopped fails a run in a way that no retry would change.
func stopped(format string, args ...any) error {
	return &standstill{verdict: lifecycle.VerdictStopped, reason: fmt.Sprintf(format, args...)}
}
