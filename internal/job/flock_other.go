//go:build !unix

package job

import "os"

const lockShared, lockExclusive, unlock = 1, 2, 3

// tryLock lets the CLI build for Windows, where local mode starts no runner.
func tryLock(*os.File, int) bool { return false }
