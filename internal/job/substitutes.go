package job

import (
	"context"

	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/lifecycle"
)

// checkOutOrSubstitute is [runner.checkOut] for a commit that a force push may have
// removed. It falls back on those that are known to have the same files.
func (r *runner) checkOutOrSubstitute(ctx context.Context) error {
	own := r.job.Commit
	err := r.checkOut(ctx)
	for checkout.Gone(err) && len(r.job.Substitutes) > 0 {
		next := r.job.Substitutes[0]
		r.log.say("The Git host no longer has %s, and %s has the same files.", lifecycle.Short(r.job.Commit), lifecycle.Short(next.Commit))
		r.job.Commit, r.job.Ref, r.job.Merge, r.job.Substitutes = next.Commit, next.At.Ref(), next.Merge, r.job.Substitutes[1:]
		if err = r.checkOutCode(ctx); err == nil && !r.job.WithoutCode {
			_, err = r.api.progress(ctx, lifecycle.Progress{Substitute: next.Commit, Commit: r.commit})
		}
	}
	if checkout.Gone(err) && r.job.Merge == nil {
		return stopped("the Git host no longer has commit %s, as after a force push, and stackrun knows of no other with the same files; nothing was changed. "+
			"In a clone that still has it, run `git push origin %s:refs/heads/keep-%[1]s`, then %[3]s", lifecycle.Short(own), own, r.job.Again)
	}
	return err
}
