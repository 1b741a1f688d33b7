package runners

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// cache returns what a run needs to begin its downloads before it has any code.
func (c *Service) cache(ctx context.Context, stack lifecycle.Stack, run *lifecycle.Run, profile config.Profile) protocol.Cache {
	if stack.Record().Previews() {
		// A stack that cannot be read leaves the preview without a guess, and no worse.
		stack, _ = c.Store.Stack(ctx, stack.Record().Stack)
	}
	return protocol.Cache{Keys: stack.CacheKeys, Writes: run.FillsCache(), Image: profile.Task.Image}
}

// CachePart names the part of its profile's cache that a run may use. It owes nothing to
// what the runner sends, since any code of the run can send that.
//
// Each stack has its own, as a run executes what it finds there. And since an entry holds
// what was fetched with the run's credentials, only runs with the same ones share a part.
func (c *Service) CachePart(run *lifecycle.Run) string {
	settings := run.Revision.Target.Settings
	// Config reaches the program alone, and nothing that fetches.
	settings.Config = nil
	given, otherRole := settings.Secrets(), false
	if merge := run.Revision.Merge; merge != nil {
		profile := c.Installation.Current().Profiles[settings.Profile]
		given = slices.DeleteFunc(given, func(name string) bool { return !profile.Shares(merge.Way, name) })
		// Such a hook can sign in to a registry as the apply role.
		otherRole = len(settings.Setup.Hooks[config.BeforeInstall]) > 0
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q %t", run.Repository, run.Record().Stack, given, otherRole))
	return fmt.Sprintf("%.16x", sum)
}
