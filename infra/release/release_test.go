//go:build unix

package release

import (
	"archive/tar"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/protocol"
)

func TestAStrictUmaskLeavesAFunctionReadable(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	r, dir := &Release{binaries: t.TempDir()}, t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(r.binaries, "linux-arm64"), 0o777))
	require.NoError(t, os.WriteFile(filepath.Join(r.binaries, "linux-arm64", "api"), []byte("api"), 0o777))
	require.NoError(t, r.Stage("api", dir))
	for name, want := range map[string]os.FileMode{"bootstrap": 0o755, protocol.InstallationFile: 0o644} {
		info, err := os.Stat(filepath.Join(dir, name))
		require.NoError(t, err)
		require.Equal(t, want, info.Mode(), name)
	}
}

func TestToolsInRootsHomeCanBeReached(t *testing.T) {
	base, err := crane.Image(map[string][]byte{"root/.dotnet/dotnet": nil})
	require.NoError(t, err)
	image, err := addRunner(base, []byte("runner"))
	require.NoError(t, err)
	files := mutate.Extract(image)
	defer files.Close()
	modes := map[string]int64{}
	archive := tar.NewReader(files)
	for header, err := archive.Next(); err == nil; header, err = archive.Next() {
		modes[filepath.Clean(header.Name)] = header.Mode
	}
	require.EqualValues(t, 0o755, modes["root"])
	require.Contains(t, modes, "root/.dotnet/dotnet")
}

func TestTheImagesUserIsInItsPasswdFile(t *testing.T) {
	const root, added = "root:x:0:0::/root:/bin/sh", "stackrun:x:65532:65532:stackrun:/stackrun/home:/bin/sh\n"
	for _, c := range []struct{ user, passwd, want string }{
		{"", root + "\n", root + "\n" + added},
		{"root", root, root + "\n" + added},
		{"0:0", "nonroot:x:65532:65532::/home:/bin/sh\n", "nonroot:x:65532:65532::/home:/bin/sh\n"},
		{"1000", root, root + "\nstackrun:x:1000:0:stackrun:/stackrun/home:/bin/sh\n"},
		{"pulumi", root, root},
	} {
		base, err := crane.Image(map[string][]byte{"etc/passwd": []byte("of a lower layer")})
		require.NoError(t, err)
		layer, err := crane.Layer(map[string][]byte{"./etc/passwd": []byte(c.passwd)})
		require.NoError(t, err)
		base, err = mutate.AppendLayers(base, layer)
		require.NoError(t, err)
		file, err := base.ConfigFile()
		require.NoError(t, err)
		file.Config.User = c.user
		base, err = mutate.Config(base, file.Config)
		require.NoError(t, err)

		image, err := addRunner(base, []byte("runner"))
		require.NoError(t, err)
		passwd, err := readFile(image, passwdPath)
		require.NoError(t, err)
		require.Equal(t, c.want, passwd, c.user)
	}
}
