//go:build !linux

package reads

import (
	"errors"
	"fmt"
	"runtime"
)

// watcher needs inotify.
type watcher struct{}

func watch(string, []string, func()) (*watcher, error) {
	return nil, fmt.Errorf("%w on %s", errors.ErrUnsupported, runtime.GOOS)
}

func (*watcher) take() (map[access]bool, error) { return nil, errors.ErrUnsupported }

func (*watcher) close() {}
