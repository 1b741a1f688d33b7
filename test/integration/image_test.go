//go:build integration

package integration

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/crane"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/infra/release"
	"github.com/stackrun/stackrun/test/harness"
)

func TestRunnerImage(t *testing.T) {
	registry := startRegistry(t)
	index := v1.ImageIndex(empty.Index)
	for _, architecture := range []string{"amd64", "arm64"} {
		index = mutate.AppendManifests(index, mutate.IndexAddendum{
			Add: baseImage(t, architecture, "root"), Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}},
		})
	}
	both, err := name.ParseReference(registry + "/base:both")
	require.NoError(t, err)
	require.NoError(t, remote.WriteIndex(both, index))
	require.NoError(t, crane.Push(baseImage(t, "amd64", "pulumi:pulumi"), registry+"/base:nonroot"))

	// push returns the image of a profile with the given settings.
	push := func(settings string, progress io.Writer) (string, error) {
		dir := synthShell(t, "profiles: {default: {"+strings.ReplaceAll(settings, "base:", registry+"/base:")+"}}").Dir
		r, err := release.Open(filepath.Join(dir, "installation.yaml"), filepath.Join(dir, "dist"))
		require.NoError(t, err)
		tag, err := r.Tag("default")
		require.NoError(t, err)
		return registry + "/stackrun/runner:" + tag, r.Push(t.Context(), registry, authn.Anonymous, progress)
	}
	_, err = push("image: 'base:nonroot'", io.Discard)
	require.ErrorContains(t, err, "its base is built for amd64, not arm64; set architecture")
	_, err = push("image: 'base:missing'", io.Discard)
	require.ErrorContains(t, err, "check image and architecture")

	reference, err := push("image: 'base:nonroot', architecture: amd64", io.Discard)
	require.NoError(t, err)
	settings, err := unpack(reference, t.TempDir())
	require.NoError(t, err)
	require.Equal(t, "pulumi:pulumi", settings.User)
	require.Contains(t, settings.Env, "GOPATH=/go")

	var progress strings.Builder
	for range 2 {
		reference, err = push("image: 'base:both'", &progress)
		require.NoError(t, err)
	}
	require.Equal(t, 1, strings.Count(progress.String(), "pushing"), "an image that is there is left alone")
	image, err := crane.Pull(reference)
	require.NoError(t, err)
	layers, err := image.Layers()
	require.NoError(t, err)
	require.Len(t, layers, 2)

	// Not t.TempDir, which the image's user could not enter.
	root, err := os.MkdirTemp("", "stackrun-image-")
	require.NoError(t, err)
	defer os.RemoveAll(root)
	require.NoError(t, os.Chmod(root, 0o755))
	settings, err = unpack(reference, root)
	require.NoError(t, err)
	require.Equal(t, "arm64", read(t, root, "etc", "base"))
	require.Equal(t, "65532:65532", settings.User)
	require.Subset(t, settings.Env, []string{"HOME=/stackrun/home", "GOPATH=/stackrun/home/go"})
	require.NotContains(t, settings.Env, "GOPATH=/go")
	require.Empty(t, settings.Cmd)

	// The entry point is the runner itself, so it is the one to hear SIGTERM.
	var claims atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		claims.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer api.Close()
	cmd := exec.Command(filepath.Join(root, settings.Entrypoint[0]), settings.Entrypoint[1:]...)
	cmd.Dir, cmd.Env = root, append(slices.Clip(settings.Env), "STACKRUN_URL="+api.URL, "STACKRUN_ATTEMPT=image-1", "STACKRUN_CLAIM_CODE=code")
	if os.Geteuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65532, Gid: 65532}}
	}
	runner := harness.Start(t, cmd)
	runner.Await("the runner tries to claim", func() bool { return claims.Load() > 0 })
	runner.Signal(syscall.SIGTERM)
	require.Equal(t, 1, runner.Wait())
	require.Contains(t, runner.Output(), "claiming attempt image-1")
}
