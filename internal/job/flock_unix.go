//go:build unix

package job

import (
	"os"

	"golang.org/x/sys/unix"
)

const lockShared, lockExclusive, unlock = unix.LOCK_SH, unix.LOCK_EX, unix.LOCK_UN

func tryLock(file *os.File, how int) bool { return unix.Flock(int(file.Fd()), how|unix.LOCK_NB) == nil }
