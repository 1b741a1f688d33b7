// Package archive lays out the release archive from which stackrun is installed on AWS.
package archive

import (
	"archive/tar"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/stackrun/stackrun/infra/release"
)

// Parts says where the archive's files are.
type Parts struct {
	// Checkout has the examples, the schemas and the manual.
	Checkout string
	// Programs has stackrun and stackrun-install, built for the user's machine.
	Programs string
	// Binaries is what `make binaries` fills.
	Binaries string
}

// Write writes a tar archive whose files are all in one folder.
func Write(w io.Writer, folder string, parts Parts) error {
	programs := map[string]string{}
	for _, name := range []string{"stackrun", "stackrun-install"} {
		programs[name] = filepath.Join(parts.Programs, name)
	}
	for _, name := range append([]string{"runner"}, release.Functions...) {
		programs["linux-arm64/"+name] = filepath.Join(parts.Binaries, "linux-arm64", name)
	}
	programs["linux-amd64/runner"] = filepath.Join(parts.Binaries, "linux-amd64", "runner")

	archive := tar.NewWriter(w)
	for _, name := range slices.Sorted(maps.Keys(programs)) {
		if err := add(archive, path.Join(folder, name), programs[name], 0o755); err != nil {
			return err
		}
	}
	for _, pattern := range []string{
		"README.md", "CHANGELOG.md", "docs/*.*", "docs/reference/*", "schemas/*.json", "examples/*.yaml", "examples/hello/*.*", "examples/hello/infra/*",
	} {
		names, err := fs.Glob(os.DirFS(parts.Checkout), pattern)
		if err != nil {
			return err
		}
		for _, name := range names {
			if err := add(archive, path.Join(folder, name), filepath.Join(parts.Checkout, name), 0o644); err != nil {
				return err
			}
		}
	}
	return archive.Close()
}

func add(archive *tar.Writer, name, source string, mode int64) error {
	file, err := os.Open(source)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := archive.WriteHeader(&tar.Header{Name: name, Mode: mode, Size: info.Size(), ModTime: info.ModTime()}); err != nil {
		return err
	}
	_, err = io.Copy(archive, file)
	return err
}
