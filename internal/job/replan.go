package job

import (
	"context"

	"github.com/stackrun/stackrun/internal/pulumi"
)

// replan may correct the preview in r.report, after it has succeeded and before it is judged.
func (r *runner) replan(context.Context, pulumi.State) error { return nil }

// savesPlan reports whether replan needs the preview's plan.
func (r *runner) savesPlan() bool { return false }
