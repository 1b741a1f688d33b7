package job

import "github.com/stackrun/stackrun/internal/lifecycle"

// reading is an attempt's record of the repository's files that its processes open.
type reading struct{}

// watchReads begins to record, once a checkout is complete. It may be called again for another.
func (r *runner) watchReads() {}

// enter says that what is read from now on belongs to a phase.
func (*reading) enter(lifecycle.Phase) {}

// reportReads stops recording, and puts what was read into the result.
func (r *runner) reportReads(...error) {}

// usedPaths returns what the stack is known to use besides its own folders and watch.
func (r *runner) usedPaths() (paths, globs []string) { return nil, nil }
