package cache

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// credentialFiles are where tools keep passwords. No entry holds one, whatever is in it.
var credentialFiles = []string{".npmrc", ".yarnrc", ".yarnrc.yml", ".netrc", "_netrc", ".pypirc", "pip.conf", "nuget.config", ".git-credentials", ".git"}

// Listing is some files as they were at one moment. It is quick to take, and lets them
// be packed while the run goes on.
type Listing struct {
	dir   string
	files []file
	size  int64
}

type file struct {
	name, link     string
	mode           fs.FileMode
	size, modified int64
}

func describe(name string, info fs.FileInfo) file {
	f := file{name: name, mode: info.Mode()}
	if f.mode.IsRegular() {
		f.size, f.modified = info.Size(), info.ModTime().UnixNano()
	}
	return f
}

// List lists those of some paths under dir that exist, without credential files and
// without what skip, which may be nil, says.
func List(dir string, paths []string, skip func(name string) bool) (Listing, error) {
	return list(dir, paths, func(name string) bool {
		return slices.Contains(credentialFiles, strings.ToLower(filepath.Base(name))) || (skip != nil && skip(name))
	})
}

func list(dir string, paths []string, skip func(name string) bool) (Listing, error) {
	dir = filepath.Clean(dir)
	l := Listing{dir: dir}
	for _, top := range paths {
		if _, err := os.Lstat(filepath.Join(dir, top)); errors.Is(err, fs.ErrNotExist) {
			continue
		}
		err := filepath.WalkDir(filepath.Join(dir, top), func(full string, entry fs.DirEntry, err error) error {
			if err != nil {
				return err
			}
			name := filepath.ToSlash(full[len(dir)+1:])
			if left := skip(name); left && entry.IsDir() {
				return fs.SkipDir
			} else if left || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
				return nil
			}
			info, err := entry.Info()
			if err != nil {
				return err
			}
			f := describe(name, info)
			if entry.Type() == fs.ModeSymlink {
				f.link, err = os.Readlink(full)
			}
			l.files = append(l.files, f)
			l.size += f.size
			return err
		})
		if err != nil {
			return l, err
		}
	}
	return l, nil
}

// Empty reports whether nothing but folders was found.
func (l Listing) Empty() bool {
	return !slices.ContainsFunc(l.files, func(f file) bool { return !f.mode.IsDir() })
}

// Stamp returns a text that changes when anything under some paths of dir does.
func Stamp(dir string, paths []string) (string, error) {
	l, err := list(dir, paths, func(string) bool { return false })
	key := NewKey()
	for _, f := range l.files {
		key.addf("%q %q %d %d %d", f.name, f.link, f.mode, f.size, f.modified)
	}
	return key.String(), err
}

// Move moves those of some paths that the folder from has into the folder to: all of
// them, or none. It replaces nothing.
func Move(from, to string, paths []string) error {
	root, err := os.OpenRoot(from)
	if err != nil {
		return err
	}
	defer root.Close()
	var moved []string
	for _, name := range paths {
		target := filepath.Join(to, name)
		_, absent := root.Lstat(name)
		if _, free := os.Lstat(target); absent != nil || free == nil {
			continue
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(target), 0o700), os.Rename(filepath.Join(from, name), target)); err != nil {
			return errors.Join(err, Remove(moved...))
		}
		moved = append(moved, target)
	}
	return nil
}

// Remove removes files and folders, even the read-only ones of Go's module cache.
func Remove(paths ...string) (err error) {
	for _, path := range paths {
		if os.RemoveAll(path) != nil {
			Unlock(path)
			err = errors.Join(err, os.RemoveAll(path))
		}
	}
	return err
}

// Unlock makes the folders under dir writable, as far as it can.
func Unlock(dir string) {
	_ = filepath.WalkDir(dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(name, 0o700)
		}
		return nil
	})
}

// InUse reports whether a tool's cache has a file in one of its folders. Go makes the
// folders and a README as soon as it is started.
func InUse(dir string) (used bool) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		used = err == nil && !entry.IsDir() && strings.Contains(name, "/")
		if used {
			return fs.SkipAll
		}
		return nil
	})
	return used
}
