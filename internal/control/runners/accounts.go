package runners

import (
	"context"
	"net/url"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/selection"
)

// addAccounts gives a job its profile's AWS profiles. subject is the stack whose state it works on.
func (c *Service) addAccounts(ctx context.Context, job *protocol.Job, run *lifecycle.Run, task config.Task, subject lifecycle.Stack) (err error) {
	if c.Roles == nil {
		return nil
	}
	job.OwnBucket = sameBucket(job.Backend, c.Backend)
	if len(task.AWSProfiles) == 0 || run.Kind().ByHand {
		return nil
	}
	job.AWSConfig = task.RunAWSConfig(run.ID, run.Kind().Writes, c.Region)
	regions := task.RegionsBesides(c.Region)
	if len(regions) == 0 {
		return nil
	}
	job.ProfileRegions, err = c.Store.UsesProfileRegions(ctx, job.Stack)
	if err != nil || job.ProfileRegions {
		return err
	}
	state := run.Revision.Target.State()
	settled, err := c.settledInTaskRegion(ctx, job, subject, state)
	if err != nil {
		return err
	}
	if settled {
		job.IgnoredRegions = regions
		if run.Revision.Merge != nil {
			return nil
		}
		// The state keeps its resources when the stack gets another name, and so a new record.
		return c.Store.NoteTaskRegion(ctx, state)
	}
	job.ProfileRegions = true
	if !run.Kind().Writes {
		return nil
	}
	return c.Store.NoteProfileRegions(ctx, job.Stack)
}

// settledInTaskRegion reports whether a stack with no note of its regions has resources, or an
// approved plan. Those were made with the task's region in the environment, and the AWS provider
// would replace them if that changed. The state cannot tell: it does not say where a region came from.
func (c *Service) settledInTaskRegion(ctx context.Context, job *protocol.Job, stack lifecycle.Stack, state selection.StateID) (bool, error) {
	switch {
	case stack.Managed != "" || stack.Deployed != nil || job.Approved != "":
		return true, nil
	case job.Formerly != "":
		noted, err := c.Store.UsesProfileRegions(ctx, stack.Formerly)
		return !noted, err
	default:
		return c.Store.KeepsTaskRegion(ctx, state)
	}
}

func sameBucket(backend, other string) bool {
	a, aErr := url.Parse(backend)
	b, bErr := url.Parse(other)
	return aErr == nil && bErr == nil && a.Scheme == "s3" && a.Scheme == b.Scheme && a.Host == b.Host && a.Query().Get("endpoint") == b.Query().Get("endpoint")
}
