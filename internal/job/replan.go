package job

import (
	"context"
	"errors"
	"os"
	"regexp"

	"github.com/stackrun/stackrun/internal/proc"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pulumi"
)

// These are why a plan that was made on a sparse checkout is not believed.
var (
	errDeletes = errors.New("the plan deletes or replaces something")
	errPartial = errors.New("a folder that the program lists is not whole")
)

// doubtSparse returns why the preview in r.report has to be made again on a full checkout, if it has.
func (r *runner) doubtSparse() error {
	// A program that lists a folder finds less in a sparse checkout, and does not fail.
	switch {
	case !r.sparse || !r.runsProgram():
		return nil
	case len(r.report.Diff.Destructive()) > 0:
		return errDeletes
	case r.listedPartly():
		return errPartial
	default:
		return nil
	}
}

var lacksFile = regexp.MustCompile(`(?i)no such file|ENOENT|cannot (find|open)|can't open|not found|could not find|does not exist|no module named|no required module|no matching files`)

// needsAll says why an attempt that has ended with an error has to start again on a full
// checkout, or returns "".
func (r *runner) needsAll(err error) string {
	switch {
	case err == nil || !r.sparse || r.applying:
		return ""
	case errors.Is(err, errDeletes), errors.Is(err, errPartial):
		return err.Error()
	case lacksFile.MatchString(pulumi.Unmasked(err)):
		return "a file is missing"
	default:
		return ""
	}
}

// startOver forgets all that an attempt has done with its checkout. Install steps and hooks
// may have seen too little as well, so nothing of theirs is kept.
func (r *runner) startOver(ctx context.Context) error {
	r.job.Settings.Speed.Sparse = false
	r.sparse, r.warm, r.snapshot, r.cache = false, false, nil, caching{}
	r.report, r.packs, r.scratch, r.standIns, r.binding = nil, nil, nil, standIns{}, unbound
	return proc.KillAll(ctx, protocol.Mark(os.Getenv(protocol.EnvAttempt)))
}
