//go:build !linux

package job

// conceal does nothing: tasks run on Linux, and local mode is no boundary.
func conceal() error { return nil }
