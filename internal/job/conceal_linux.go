package job

import "golang.org/x/sys/unix"

// conceal keeps the processes that the runner starts from reading its memory and its
// environment, which hold the attempt's token and the Git credential. They run as the same
// user, so nothing else would stop them.
func conceal() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
