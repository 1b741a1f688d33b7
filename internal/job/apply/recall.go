package apply

import (
	"context"
	"encoding/json"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/job/recovery"
	"github.com/stackrun/stackrun/internal/job/stack"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// Recall starts from what earlier attempts have changed.
func (w *Writer) Recall(ctx context.Context, s *stack.Stack) {
	if w.recalled {
		return
	}
	w.recalled = true
	earlier := w.Job.Applied
	if earlier.Diff != "" {
		report := change.Report{Counts: earlier.Changes}
		data, err := w.API.Download(ctx, "applied")
		if err == nil {
			err = json.Unmarshal(data, &report.Diff)
		}
		if err != nil {
			w.Warn("an earlier attempt made changes (%s) that are not listed here: %v", earlier.Changes, err)
		} else {
			w.Found.AddApplied(report)
		}
	}
	if earlier.Unreported != "" {
		w.recallUnreported(ctx, earlier, s)
	}
}

// recallUnreported finds what an attempt that died has changed, by the state from before it.
func (w *Writer) recallUnreported(ctx context.Context, earlier lifecycle.Applied, s *stack.Stack) {
	var before pulumi.State
	if earlier.Saved {
		var err error
		if before, err = recovery.RestorePoint(ctx, s.Workspace, earlier.Unreported, earlier.ServiceVersion); err != nil {
			w.Warn("an earlier attempt died, and what it had changed is not listed here: %v", err)
			return
		}
	}
	// An attempt that crashed may have reported a part of it.
	reported := map[string]change.Op{}
	if known := w.Found.Applied; known != nil {
		for _, resource := range known.Diff.Resources {
			reported[resource.URN] = resource.Op
		}
	}
	var report change.Report
	for _, resource := range s.State.Since(before).Resources {
		resource.URN = w.Redactor.String(resource.URN)
		if reported[resource.URN] != resource.Op {
			report.Diff.Resources = append(report.Diff.Resources, resource)
			report.Counts.Add(resource)
		}
	}
	w.Found.AddApplied(report)
}
