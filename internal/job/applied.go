package job

import (
	"context"
	"encoding/json"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// applied is all that a run has changed, over its attempts and the crashed runs that it retries.
type applied struct {
	total change.Report
	// begun is true once total holds any operation's changes.
	begun bool
	// fresh is true while the runner's report is of an operation that has yet to be added.
	fresh bool
}

func (a *applied) add(report change.Report) {
	if a.begun {
		report = a.total.Then(report)
	}
	a.total, a.begun = report, true
}

// recallApplied starts from what earlier attempts have changed. state is as this one finds it.
func (r *runner) recallApplied(ctx context.Context, state pulumi.State) {
	earlier := r.job.Applied
	r.job.Applied = lifecycle.Applied{}
	if earlier.Diff != "" {
		report := change.Report{Counts: earlier.Changes}
		data, err := r.api.download(ctx, "applied")
		if err == nil {
			err = json.Unmarshal(data, &report.Diff)
		}
		if err != nil {
			r.warn("an earlier attempt made changes (%s) that are not listed here: %v", earlier.Changes, err)
		} else {
			r.applied.add(report)
		}
	}
	if earlier.Unreported != "" {
		r.recallUnreported(ctx, earlier, state)
	}
}

// recallUnreported finds what an attempt that died has changed, by the state from before it.
func (r *runner) recallUnreported(ctx context.Context, earlier lifecycle.Applied, state pulumi.State) {
	const lost = "an earlier attempt died, and what it had changed is not listed here"
	if r.files == nil {
		r.warn("%s; `pulumi stack history` has it", lost)
		return
	}
	var before pulumi.State
	if earlier.Saved {
		exported, err := r.files.RestorePoint(ctx, earlier.Unreported)
		if err == nil {
			before, err = pulumi.ParseState(exported)
		}
		if err != nil {
			r.warn("%s: %v", lost, err)
			return
		}
	}
	// An attempt that crashed may have reported a part of it.
	reported := map[string]change.Op{}
	for _, resource := range r.applied.total.Diff.Resources {
		reported[resource.URN] = resource.Op
	}
	var report change.Report
	for _, resource := range state.Since(before).Resources {
		resource.URN = r.redactor.String(resource.URN)
		if reported[resource.URN] != resource.Op {
			report.Diff.Resources = append(report.Diff.Resources, resource)
			report.Counts.Add(resource)
		}
	}
	r.applied.add(report)
}

// addApplied adds the operation that has just ended, if there was one. after is nil if the
// state that it left cannot be read.
func (r *runner) addApplied(before pulumi.State, after *pulumi.State) {
	if !r.applied.fresh {
		return
	}
	if after != nil && lifecycle.KindOf(r.job.Operation, r.job.Purpose).Deploys {
		r.report = new(r.report.WithOptions(before, *after))
	}
	r.applied.add(change.Report{Counts: r.report.Counts, Diff: r.report.Diff})
	r.applied.fresh = false
}

// reported returns the changes that the attempt's result shows, if there are any.
func (r *runner) reported(verdict lifecycle.Verdict) *change.Report {
	switch {
	case r.applied.begun && verdict != lifecycle.VerdictPlanned:
		return &r.applied.total
	case r.report != nil:
		return &change.Report{Counts: r.report.Counts, Diff: r.report.Diff}
	default:
		return nil
	}
}
