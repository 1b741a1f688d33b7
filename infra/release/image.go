package release

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/stackrun/stackrun/internal/config"
)

const (
	// imageLayout goes into the tags. Raise it when this file makes another image
	// of the same parts.
	imageLayout = 1

	runnerPath = "/stackrun/runner"
	// A base that runs as root gets this user, whom images commonly call nonroot.
	userID = 65532
	home   = "/stackrun/home"
)

// Push puts each profile's image in a registry, unless it is there already.
// credentials are the registry's; those of base images are found as Docker finds them.
func (r *Release) Push(ctx context.Context, registry string, credentials authn.Authenticator, progress io.Writer) error {
	options := []remote.Option{remote.WithContext(ctx), remote.WithAuth(credentials)}
	for _, profile := range slices.Sorted(maps.Keys(r.Installation.Profiles)) {
		task := r.Installation.Profiles[profile].Task
		tag, err := r.Tag(profile)
		if err != nil {
			return err
		}
		target, err := name.NewTag(registry + "/" + r.Repository() + ":" + tag)
		if err != nil {
			return err
		}
		_, err = remote.Head(target, options...)
		if answer, ok := errors.AsType[*transport.Error](err); ok && answer.StatusCode == http.StatusNotFound {
			_, _ = fmt.Fprintf(progress, "Profile %s: adding the runner to %s and pushing it as %s.\n", profile, task.Image, tag)
			err = r.push(ctx, task, target, credentials)
		}
		if err != nil {
			return fmt.Errorf("the image of profile %s: %w", profile, err)
		}
	}
	return nil
}

func (r *Release) push(ctx context.Context, task config.Task, target name.Tag, credentials authn.Authenticator) error {
	source, err := name.ParseReference(task.Image)
	if err != nil {
		return err
	}
	access := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	if source.Context().Registry == target.Registry {
		access = remote.WithAuth(credentials)
	}
	base, err := remote.Image(source, remote.WithContext(ctx), access, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: task.Architecture}))
	if err != nil {
		return fmt.Errorf("pulling %s for linux/%s; check image and architecture in %s: %w", task.Image, task.Architecture, r.File, err)
	}
	runner, err := r.binary("runner", task.Architecture)
	if err != nil {
		return err
	}
	image, err := addRunner(base, runner, task.Architecture)
	if err != nil {
		return err
	}
	return remote.Write(target, image, remote.WithContext(ctx), remote.WithAuth(credentials))
}

// addRunner adds the runner as one layer and makes it the entry point, with no
// shell in between that would swallow SIGTERM.
func addRunner(base v1.Image, runner []byte, architecture string) (v1.Image, error) {
	file, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	// An image of one platform is served whatever platform was asked for.
	if file.Architecture != architecture {
		return nil, fmt.Errorf("its base is built for %s, not %s; set architecture in the profile", file.Architecture, architecture)
	}
	settings := *file.Config.DeepCopy()
	settings.Entrypoint = []string{runnerPath}
	settings.Cmd = nil
	settings.StopSignal = "SIGTERM"
	settings.WorkingDir = "/"
	if user, _, _ := strings.Cut(settings.User, ":"); user == "" || user == "root" || user == "0" {
		settings.User = fmt.Sprintf("%d:%[1]d", userID)
		// The user is in no passwd file, and the base's caches are root's.
		for _, variable := range []string{
			"USER=stackrun", "HOME=" + home, "XDG_CONFIG_HOME=" + home + "/.config", "XDG_CACHE_HOME=" + home + "/.cache", "GOPATH=" + home + "/go",
		} {
			prefix := variable[:strings.Index(variable, "=")+1]
			settings.Env = append(slices.DeleteFunc(settings.Env, func(old string) bool { return strings.HasPrefix(old, prefix) }), variable)
		}
	}
	layer, err := runnerLayer(base, runner)
	if err != nil {
		return nil, err
	}
	image, err := mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{CreatedBy: "stackrun: add the runner"}})
	if err != nil {
		return nil, err
	}
	return mutate.Config(image, settings)
}

func runnerLayer(base v1.Image, runner []byte) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err := errors.Join(
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "stackrun/", Mode: 0o755}),
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: home[1:] + "/", Mode: 0o700, Uid: userID, Gid: userID}),
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: runnerPath[1:], Mode: 0o755, Size: int64(len(runner))}),
	)
	_, writeErr := w.Write(runner)
	format, formatErr := base.MediaType()
	if err := errors.Join(err, writeErr, w.Close(), formatErr); err != nil {
		return nil, err
	}
	// A manifest that mixes Docker's and OCI's types is refused by some runtimes.
	layerType := types.DockerLayer
	if format == types.OCIManifestSchema1 {
		layerType = types.OCILayer
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }, tarball.WithMediaType(layerType))
}
