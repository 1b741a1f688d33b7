//go:build integration

package integration

import (
	"archive/tar"
	"errors"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/require"
)

// startRegistry returns the address of a container registry in this process.
func startRegistry(t *testing.T) string {
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(server.Close)
	return strings.TrimPrefix(server.URL, "http://")
}

// baseImage stands in for Pulumi's image. It has one file, and its tools are this machine's.
func baseImage(t *testing.T, architecture, user string) v1.Image {
	image, err := crane.Image(map[string][]byte{"etc/base": []byte(architecture)})
	require.NoError(t, err)
	file, err := image.ConfigFile()
	require.NoError(t, err)
	file = file.DeepCopy()
	file.OS, file.Architecture = "linux", architecture
	file.Config = v1.Config{User: user, Entrypoint: []string{"pulumi"}, Cmd: []string{"help"}, Env: []string{"PATH=" + os.Getenv("PATH"), "GOPATH=/go"}}
	image, err = mutate.ConfigFile(image, file)
	require.NoError(t, err)
	return image
}

// unpack pulls an image into a folder, and returns its settings.
func unpack(reference, dir string) (v1.Config, error) {
	image, err := crane.Pull(reference)
	if err != nil {
		return v1.Config{}, err
	}
	files := mutate.Extract(image)
	defer files.Close()
	for archive := tar.NewReader(files); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			file, err := image.ConfigFile()
			return file.Config, err
		} else if err != nil {
			return v1.Config{}, err
		}
		target := filepath.Join(dir, header.Name)
		content, err := io.ReadAll(archive)
		if header.Typeflag == tar.TypeDir {
			err = os.MkdirAll(target, 0o755)
		} else if err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(target), 0o755), os.WriteFile(target, content, os.FileMode(header.Mode)))
		}
		if err != nil {
			return v1.Config{}, err
		}
	}
}
