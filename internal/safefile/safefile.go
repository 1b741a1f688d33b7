// Package safefile writes small private files so that a reader, or a restart
// after a crash, finds either the whole new content or none of it.
package safefile

import (
	"errors"
	"os"
	"path/filepath"
)

// Replace writes a file with mode 0600, in place of any that exists.
func Replace(path string, data []byte) error { return write(path, data, os.Rename) }

// Create is [Replace] for a file that must not exist. If it does, the error is
// [os.ErrExist].
func Create(path string, data []byte) error { return write(path, data, os.Link) }

func write(path string, data []byte, publish func(temporary, final string) error) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, ".new-*")
	if err != nil {
		return err
	}
	defer os.Remove(f.Name())
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if err := publish(f.Name(), path); err != nil {
		return err
	}
	// Not every system can sync a folder. Where it can, this makes the name last.
	if d, err := os.Open(dir); err == nil {
		_ = errors.Join(d.Sync(), d.Close())
	}
	return nil
}
