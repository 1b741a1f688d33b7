package cli

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/selection"
)

// repositoryRoot returns the top of the Git repository that the current folder
// is in, or the current folder if it is in none.
func repositoryRoot(ctx context.Context) string {
	up, err := exec.CommandContext(ctx, "git", "rev-parse", "--show-cdup").Output()
	if err != nil {
		return "."
	}
	return filepath.Clean(strings.TrimSpace(string(up)))
}

// readWorkTree returns the files under root that a commit would hold: in a Git
// repository, those that are not ignored.
func readWorkTree(ctx context.Context, root string) (*selection.Tree, error) {
	var paths []string
	if listing, err := exec.CommandContext(ctx, "git", "-C", root, "ls-files", "-z", "--cached", "--others", "--exclude-standard").Output(); err == nil {
		paths = strings.Split(string(listing), "\x00")
	} else if paths, err = walk(root); err != nil {
		return nil, err
	}
	var entries []selection.Entry
	for _, p := range slices.Compact(paths) {
		switch info, err := os.Lstat(filepath.Join(root, p)); {
		case err != nil || p == "" || strings.HasSuffix(p, "/") || slices.Contains(strings.Split(p, "/"), "node_modules"):
		case info.IsDir():
			// The only folders that Git lists without a final slash.
			entries = append(entries, selection.Entry{Path: p, Mode: selection.Submodule})
		case info.Mode()&fs.ModeSymlink != 0:
			entries = append(entries, selection.Entry{Path: p, Mode: selection.Symlink})
		default:
			entries = append(entries, selection.Entry{Path: p, Mode: selection.File})
		}
	}
	// Each stack of a project asks for the same files.
	contents := map[string][]byte{}
	return selection.NewTree(entries, func(e selection.Entry) ([]byte, error) {
		if content, known := contents[e.Path]; known {
			return content, nil
		}
		content, err := readEntry(root, e)
		if err == nil {
			contents[e.Path] = content
		}
		return content, err
	}), nil
}

func readEntry(root string, e selection.Entry) ([]byte, error) {
	if e.Mode == selection.Symlink {
		target, err := os.Readlink(filepath.Join(root, e.Path))
		return []byte(filepath.ToSlash(target)), err
	}
	return os.ReadFile(filepath.Join(root, e.Path))
}

func walk(root string) (paths []string, err error) {
	err = fs.WalkDir(os.DirFS(root), ".", func(p string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil && p == ".":
			return err
		case err != nil, entry.IsDir() && p != "." && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case !entry.IsDir():
			paths = append(paths, p)
		}
		return nil
	})
	return paths, err
}
