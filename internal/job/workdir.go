package job

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path"
	"path/filepath"

	"github.com/stackrun/stackrun/internal/protocol"
)

// workDir is the same in each of a stack's runs, because paths find their way into
// plans and state, where another one would show as a change.
func workDir(job protocol.Job, attempt string) string {
	name := fmt.Sprintf("%s-%.6x", path.Base(job.Stack), sha256.Sum256([]byte(job.Stack)))
	root := os.Getenv(protocol.EnvWorkDir)
	if root == "" {
		return filepath.Join(os.TempDir(), "stackrun", name)
	}
	// Runners that share a machine can meet, and only writers are kept apart by the slot.
	if !job.Operation.Writes() {
		name += "-" + attempt
	}
	return filepath.Join(root, name)
}
