package stack

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/job/attempt"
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

func (s *Stack) useScratch() error {
	folder, err := backend.NewScratch(filepath.Join(s.Dir, "backend"))
	s.scratch = &scratch{folder, map[string]bool{s.Job.Project + "/" + s.Job.Settings.ShortName(): true}}
	s.Pulumi.UseScratch(folder)
	return err
}

// previewAsNew gives a stack that has no state an empty one, without creating it.
func (s *Stack) previewAsNew(ctx context.Context) error {
	s.Log.Say("The stack has no state yet, so it is previewed against an empty one.")
	if _, data := s.Source.ReadConfig(s.Job.Settings.ShortName()); s.onService() && (len(s.Setup.Environments) > 0 || config.ImportsEnvironments(data)) {
		return s.mustExist("it imports ESC environments")
	}
	if err := s.useScratch(); err != nil {
		return err
	}
	if s.Job.StandIns != nil {
		if err := s.replaceSecrets(ctx, nil); err != nil {
			return err
		}
	}
	return s.Pulumi.CreateScratch(ctx)
}

func (s *Stack) onService() bool { return config.IsServiceBackend(s.Job.Backend) }

// mustExist ends the preview of a new stack that needs what only Pulumi's service can give.
func (s *Stack) mustExist(why string) error {
	return attempt.Stopped("stack %s cannot be previewed before it exists on Pulumi's service, because %s; create it empty with `pulumi stack init %s`, and preview again",
		s.Job.Stack, why, s.Job.PulumiStack)
}

var unknownStack = regexp.MustCompile(`unknown stack "(?:[\w.-]+/(\w[\w.-]*)/|[\w.-]+/)?(\w[\w.-]*)"`)

// foreignOrganization is how a folder backend refuses the name of a stack on Pulumi's service.
var foreignOrganization = regexp.MustCompile(`organization name must be 'organization'`)

// copyReference copies the state that a preview missed into the scratch backend, and
// reports whether that is worth another try.
func (s *Stack) copyReference(ctx context.Context, failure error) bool {
	match := unknownStack.FindStringSubmatch(pulumi.Unmasked(failure))
	if match == nil || s.scratch == nil || s.onService() {
		return false
	}
	if match[1] == "" {
		match[1] = s.Job.Project
	}
	copied := s.copyOutputs(ctx, match[1]+"/"+match[2])
	if copied {
		s.Log.Say("Previewing again, with a copy of the outputs of %s/%s.", match[1], match[2])
	}
	return copied
}

// copyOutputs copies the outputs of a <project>/<stack>, and reports whether it did so now.
func (s *Stack) copyOutputs(ctx context.Context, name string) bool {
	if s.scratch.tried[name] {
		return false
	}
	s.scratch.tried[name] = true
	project, stack, _ := strings.Cut(name, "/")
	state, exists, err := s.Pulumi.Referenced(ctx, project, stack)
	if exists {
		err = s.storeOutputs(ctx, state, project, stack)
	}
	if err != nil {
		s.Log.Say("The state of %s cannot be read: %v", name, err)
	}
	return exists && err == nil
}

func (s *Stack) storeOutputs(ctx context.Context, state pulumi.State, project, stack string) error {
	copied, err := state.Copy()
	if err != nil {
		return err
	}
	copied.KeepOutputs()
	if s.Job.StandIns != nil {
		// Secrets that the stack's passphrase does not open stay as they are, so the
		// preview fails where the deploy would.
		if _, err := s.replaceInState(ctx, copied, state.Lock()); err != nil {
			return err
		}
	}
	return copied.Store(s.scratch.Scratch, project, stack)
}

// Explain adds the remedy to a failure that comes from what a scratch backend lacks.
func (s *Stack) Explain(err error) error {
	switch {
	case err == nil:
		return nil
	case s.Job.StandIns != nil && s.scratch == nil && strings.Contains(err.Error(), standin.ErrLocked.Error()):
		return attempt.Stopped("a passphrase encrypts this stack on Pulumi's service, and pull requests do not get it; the operator can set `previewConfig: all` on profile %s",
			s.Job.Settings.Profile)
	case s.scratch != nil && s.onService() && (unknownStack.MatchString(pulumi.Unmasked(err)) || foreignOrganization.MatchString(pulumi.Unmasked(err))):
		return s.mustExist("it refers to another stack")
	case s.standIns.count > 0 && !s.standIns.planned:
		return fmt.Errorf("%w\n%s", err, s.standInRemedy())
	default:
		return err
	}
}
