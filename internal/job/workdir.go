package job

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"sync"
	"time"

	"github.com/stackrun/stackrun/internal/job/attempt"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// workDir is the same in each of a stack's runs, because paths find their way into
// plans and state, where another one would show as a change.
func workDir(job protocol.Job) string {
	name := fmt.Sprintf("%s-%.6x", path.Base(job.Stack), sha256.Sum256([]byte(job.Stack)))
	return filepath.Join(cmp.Or(os.Getenv(protocol.EnvWorkDir), filepath.Join(os.TempDir(), "stackrun")), name)
}

// errGaveWay ends a preview that a writer's changes would make stale anyway.
var errGaveWay = errors.New("a run that writes the stack needed its work folder")

// turn is an attempt's hold on its work folder. Runners that share a machine take turns
// with it: previews wait for each other, and give way to a writer.
type turn struct{ end func() }

const turnInterval = 50 * time.Millisecond

func takeTurn(ctx context.Context, a *attempt.Attempt) (turn, error) {
	if !attempt.SharesMachine() {
		return turn{func() {}}, nil
	}
	locks := filepath.Join(filepath.Dir(a.Dir)+".locks", filepath.Base(a.Dir))
	if err := os.MkdirAll(filepath.Dir(locks), 0o700); err != nil {
		return turn{}, err
	}
	// Whoever has the folder locks the first file. A writer also locks the second, before it waits.
	folder, folderErr := os.OpenFile(locks, os.O_CREATE, 0o600)
	writer, writerErr := os.OpenFile(locks+".writer", os.O_CREATE, 0o600)
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	t := turn{sync.OnceFunc(func() {
		stopWatching()
		watcher.Wait()
		_, _ = folder.Close(), writer.Close()
	})}
	writes := a.Job.Operation.Writes()
	noWriter := func() bool { return tryLock(writer, lockShared) && tryLock(writer, unlock) }
	take := func() bool {
		if writes {
			return tryLock(writer, lockExclusive) && tryLock(folder, lockExclusive)
		}
		return noWriter() && tryLock(folder, lockExclusive)
	}
	err := errors.Join(folderErr, writerErr)
	for tries := 0; err == nil && !take(); tries++ {
		if tries == 1 {
			a.Step(ctx, lifecycle.PhaseCheckout, "waiting for the stack's work folder, which another run has")
		}
		if !attempt.Pause(ctx, turnInterval) {
			err = context.Cause(ctx)
		}
	}
	if err != nil {
		t.end()
		return t, err
	}
	if !writes {
		watcher.Go(func() {
			for attempt.Pause(watching, turnInterval) {
				if !noWriter() {
					a.Stop(errGaveWay)
				}
			}
		})
	}
	return t, nil
}
