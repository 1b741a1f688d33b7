//go:build linux || darwin

package proc

import (
	"os/exec"
	"syscall"
)

// NewSession makes a command the leader of a session of its own.
func NewSession(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// NewGroup keeps signals for the caller's process group away from a command.
func NewGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }
