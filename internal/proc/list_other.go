//go:build !linux && !darwin

package proc

import (
	"errors"
	"os/exec"
)

func list() ([]Process, error) {
	return nil, errors.New("running stacks needs Linux or macOS; on Windows, use WSL")
}

// NewSession does nothing on this system.
func NewSession(*exec.Cmd) {}

// NewGroup does nothing on this system.
func NewGroup(*exec.Cmd) {}
