package job

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/standin"
)

// scratch is a backend in the work folder. A preview works on one if its stack has no
// state yet, or if it may not have the secrets in that state.
type scratch struct {
	backend.Scratch
	// tried holds the stacks whose states have been looked for.
	tried map[string]bool
}

func (r *runner) useScratch() error {
	folder, err := backend.NewScratch(filepath.Join(r.dir, "backend"))
	r.scratch = &scratch{folder, map[string]bool{r.job.Project + "/" + r.job.Settings.ShortName(): true}}
	r.workspace.UseScratch(folder)
	r.setenv("PULUMI_BACKEND_URL", folder.URL())
	return err
}

// previewAsNew gives a stack that has no state an empty one, without creating it.
func (r *runner) previewAsNew(ctx context.Context) error {
	r.log.say("The stack has no state yet, so it is previewed against an empty one.")
	if _, data := r.readConfig(r.job.Settings.ShortName()); r.onService() && (len(r.setup().Environments) > 0 || config.ImportsEnvironments(data)) {
		return r.mustExist("it imports ESC environments")
	}
	if err := r.useScratch(); err != nil {
		return err
	}
	if r.job.StandIns != nil {
		if err := r.replaceSecrets(ctx, nil); err != nil {
			return err
		}
	}
	return r.workspace.CreateScratch(ctx)
}

func (r *runner) onService() bool { return config.IsServiceBackend(r.job.Backend) }

// mustExist ends the preview of a new stack that needs what only Pulumi's service can give.
func (r *runner) mustExist(why string) error {
	return stopped("stack %s cannot be previewed before it exists on Pulumi's service, because %s; create it empty with `pulumi stack init %s`, and preview again",
		r.job.Stack, why, r.job.PulumiStack)
}

var unknownStack = regexp.MustCompile(`unknown stack "(?:[\w.-]+/(\w[\w.-]*)/|[\w.-]+/)?(\w[\w.-]*)"`)

// foreignOrganization is how a folder backend refuses the name of a stack on Pulumi's service.
var foreignOrganization = regexp.MustCompile(`organization name must be 'organization'`)

// copyReference copies the state that a preview missed into the scratch backend, and
// reports whether that is worth another try.
func (r *runner) copyReference(ctx context.Context, failure error) bool {
	match := unknownStack.FindStringSubmatch(pulumi.Unmasked(failure))
	if match == nil || r.scratch == nil || r.onService() {
		return false
	}
	if match[1] == "" {
		match[1] = r.job.Project
	}
	copied := r.copyOutputs(ctx, match[1]+"/"+match[2])
	if copied {
		r.log.say("Previewing again, with a copy of the outputs of %s/%s.", match[1], match[2])
	}
	return copied
}

// copyOutputs copies the outputs of a <project>/<stack>, and reports whether it did so now.
func (r *runner) copyOutputs(ctx context.Context, name string) bool {
	if r.scratch.tried[name] {
		return false
	}
	r.scratch.tried[name] = true
	project, stack, _ := strings.Cut(name, "/")
	state, exists, err := r.workspace.Referenced(ctx, project, stack)
	if exists {
		err = r.storeOutputs(ctx, state, project, stack)
	}
	if err != nil {
		r.log.say("The state of %s cannot be read: %v", name, err)
	}
	return exists && err == nil
}

func (r *runner) storeOutputs(ctx context.Context, state pulumi.State, project, stack string) error {
	copied, err := state.Copy()
	if err != nil {
		return err
	}
	copied.KeepOutputs()
	if r.job.StandIns != nil {
		// Secrets that the stack's passphrase does not open stay as they are, so the
		// preview fails where the deploy would.
		if _, err := r.replaceInState(ctx, copied, state.Lock()); err != nil {
			return err
		}
	}
	return copied.Store(r.scratch.Scratch, project, stack)
}

// withScratchHint explains a failure that comes from what a scratch backend lacks.
func (r *runner) withScratchHint(err error) error {
	switch {
	case err == nil:
		return nil
	case r.job.StandIns != nil && r.scratch == nil && strings.Contains(err.Error(), standin.ErrLocked.Error()):
		return stopped("a passphrase encrypts this stack on Pulumi's service, and pull requests do not get it; the operator can set `previewConfig: all` on profile %s",
			r.job.Settings.Profile)
	case r.scratch != nil && r.onService() && (unknownStack.MatchString(pulumi.Unmasked(err)) || foreignOrganization.MatchString(pulumi.Unmasked(err))):
		return r.mustExist("it refers to another stack")
	case r.standIns.count > 0 && !r.standIns.planned:
		return fmt.Errorf("%w\n%s", err, r.standInRemedy())
	default:
		return err
	}
}
