package release

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
)

const passwdPath = "etc/passwd"

// passwdWith returns the base's passwd file with an entry for a user, or nil if it has
// one already. Without an entry, ssh refuses to start.
func passwdWith(base v1.Image, uid, gid string) ([]byte, error) {
	passwd, err := readFile(base, passwdPath)
	if err != nil {
		return nil, fmt.Errorf("reading its base's /%s: %w", passwdPath, err)
	}
	for line := range strings.Lines(passwd) {
		if fields := strings.Split(line, ":"); len(fields) > 2 && fields[2] == uid {
			return nil, nil
		}
	}
	if passwd != "" && !strings.HasSuffix(passwd, "\n") {
		passwd += "\n"
	}
	return fmt.Appendf(nil, "%sstackrun:x:%s:%s:stackrun:%s:/bin/sh\n", passwd, uid, gid, home), nil
}

// readFile returns a file as a container of the image would see it, or "" if there is none.
func readFile(image v1.Image, name string) (string, error) {
	files := mutate.Extract(image)
	defer files.Close()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return "", nil
		} else if err != nil {
			return "", err
		}
		if path.Join("/", header.Name) == "/"+name {
			content, err := io.ReadAll(archive)
			return string(content), err
		}
	}
}
