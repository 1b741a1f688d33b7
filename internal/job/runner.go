package job

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/internal/backend"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
	"github.com/stackrun/stackrun/internal/redact"
)

// runner holds one attempt's work.
type runner struct {
	api      *session
	job      protocol.Job
	redactor *redact.Redactor
	log      *runLog
	// dir holds the checkout and anything else that the attempt makes.
	dir string

	// env is the environment of hooks, and of Pulumi.
	env       []string
	workspace *pulumi.Workspace
	// selected is the workspace whose stack has been selected for hooks.
	selected *pulumi.Workspace
	// files is nil for a backend that only Pulumi can reach.
	files *backend.Stack
	// writers are this attempt's processes that take the lock.
	writers []lifecycle.Writer
	// creating holds the latest list of creates in flight that is yet to be sent.
	creating chan []lifecycle.Create
	// report is the last preview's or the operation's, and applied all that the run has changed.
	report  *pulumi.Report
	applied applied
	// outputs and resources are the stack's after a write, and commit is known after the checkout.
	outputs, resources json.RawMessage
	commit             *lifecycle.CommitInfo
	// result collects what the attempt finds on its way.
	result lifecycle.Result

	packs []pulumi.Pack
	// binding says how Pulumi is held to a plan, and applying is true once it is too late to start over.
	binding  binding
	applying bool
	// exported are the secrets that hooks have exported, and earlier those of earlier runs.
	exported []string
	earlier  earlierSecrets
	// refers is true if the program may refer to other stacks, and harmless holds those of
	// them whose undecryptable secrets its plan does not use.
	refers   bool
	harmless []string
	// scratch is nil when Pulumi works on the stack's own backend.
	scratch  *scratch
	standIns standIns
	// warm is true when the task has kept dir from the stack's last run.
	warm bool
	// sparse is true when only a part of the repository is checked out, and snapshot is
	// set when the task may stay.
	sparse   bool
	snapshot *checkout.Snapshot
	cache    caching
	reads    reading
	// saved is true once the attempt has its restore point.
	saved bool
}

func newRunner(api *session, job protocol.Job) *runner {
	masks := slices.Concat(slices.Collect(maps.Values(job.Secrets)), job.Masks, []string{job.Passphrase, job.Remote.Secret(), job.Token})
	for _, remote := range job.PackRemotes {
		masks = append(masks, remote.Secret())
	}
	redactor := redact.New(masks...)
	log := &runLog{redactor: redactor, upload: func(ctx context.Context, chunk int, data []byte) error {
		return api.upload(ctx, protocol.ArtifactLog, chunk, data)
	}}
	return &runner{api: api, job: job, redactor: redactor, log: log, dir: workDir(job), creating: make(chan []lifecycle.Create, 1)}
}

// step announces a step in the log and, if the API answers, in the timeline.
func (r *runner) step(ctx context.Context, phase lifecycle.Phase, format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	r.log.say("%s", text)
	r.tell(ctx, phase, text)
}

// tell is [runner.step] without the line in the log.
func (r *runner) tell(ctx context.Context, phase lifecycle.Phase, text string) {
	r.reads.enter(phase)
	_, _ = r.api.tryProgress(ctx, lifecycle.Progress{Step: lifecycle.Clip(r.redactor.String(text), 200), Phase: phase, Commit: r.commit})
}

// warn tells people of something that is wrong though the run goes on.
func (r *runner) warn(format string, args ...any) {
	text := lifecycle.Clip(r.redactor.String(fmt.Sprintf(format, args...)), 800)
	if !slices.Contains(r.result.Warnings, text) {
		r.log.say("WARNING: %s", text)
		r.result.Warnings = append(r.result.Warnings, text)
	}
}
