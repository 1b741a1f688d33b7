package job

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// selectStack opens the stack, or creates it if that can surprise nobody. For a
// writing run it also returns the state.
func (r *runner) selectStack(ctx context.Context) (pulumi.State, error) {
	job := r.job
	r.step(ctx, "opening stack %s with Pulumi %s", job.PulumiStack, r.workspace.Version())
	var exists bool
	var err error
	if job.Operation.Writes() || r.files == nil || !r.files.Untouched(ctx) {
		exists, err = r.workspace.Select(ctx)
	}
	switch {
	case err != nil:
		return pulumi.State{}, err
	case exists && job.Operation.Writes():
		return r.workspace.State(ctx)
	case exists:
		return pulumi.State{}, nil
	}
	imports := job.Repair.Settle && slices.ContainsFunc(job.Interrupted, func(c lifecycle.Create) bool { return !c.Forget })
	if job.Operation == lifecycle.Mend && job.Repair.Restore == "" && !imports {
		return pulumi.State{}, &standstill{verdict: lifecycle.VerdictSucceeded, reason: "the stack has no state to mend"}
	}
	if err := r.mayCreate(); err != nil {
		return pulumi.State{}, err
	}
	if job.Operation == lifecycle.Preview {
		r.log.say("The stack has no state yet, so it is previewed against an empty one.")
		r.workspace.UseBackend("file://" + filepath.ToSlash(r.dir))
	} else {
		r.log.say("The stack has no state yet, so it is created.")
	}
	return pulumi.State{}, r.workspace.Create(ctx)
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
	case create != nil && *create:
		return nil
	case create != nil:
		return fmt.Errorf("%s, and create is false; %s", missing, remedy)
	case job.Deployed:
		return fmt.Errorf("%s, though it has been deployed; %s", missing, remedy)
	}
	for _, extension := range []string{".yaml", ".yml"} {
		file := path.Join(job.ConfigDir, "Pulumi."+job.Settings.ShortName()+extension)
		data, _ := os.ReadFile(filepath.Join(r.checkoutDir(), file))
		if sign := config.StateSign(data); sign != "" {
			return fmt.Errorf("%s, but the %s in %s says that it exists somewhere; %s", missing, sign, file, remedy)
		}
	}
	return nil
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

// guard stops an up from changing resources that something else has deployed.
func (r *runner) guard(ctx context.Context, state pulumi.State) error {
	if r.job.Operation != lifecycle.Up || (r.job.Approved == "" && (r.job.Managed || state.Resources() == 0)) {
		return nil
	}
	r.step(ctx, "pulumi preview, as the stack was deployed by something else")
	if err := r.operate(ctx, lifecycle.Preview); err != nil {
		return err
	}
	digest := state.Digest()[:32] + r.report.Diff.Digest()[:32]
	switch {
	case r.report.Diff.Empty(), digest == r.job.Approved:
		r.report = nil
		return nil
	case r.job.Approved != "":
		return needsApproval("the stack or its plan has changed since the approval", digest)
	default:
		return needsApproval("the stack was deployed by something else, and this first run would change it", digest)
	}
}
