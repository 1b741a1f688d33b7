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
	"strconv"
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
	imageLayout = 2

	runnerPath = "/stackrun/runner"
	// A base that runs as root gets this user, whom images commonly call nonroot.
	userID = 65532
	home   = "/stackrun/home"
)

// pending is an image that the registry does not have yet.
type pending struct {
	profile string
	task    config.Task
	base    v1.Image
	target  name.Tag
}

// CheckImages reports why [Release.Push] would fail to find a base, and changes nothing.
func (r *Release) CheckImages(ctx context.Context, registry string, credentials authn.Authenticator) error {
	_, err := r.pendingImages(ctx, registry, credentials)
	return err
}

// Push puts each profile's image in a registry, unless it is there already.
// credentials are the registry's; those of base images are found as Docker finds them.
func (r *Release) Push(ctx context.Context, registry string, credentials authn.Authenticator, progress io.Writer) error {
	images, err := r.pendingImages(ctx, registry, credentials)
	if err != nil {
		return err
	}
	for _, p := range images {
		_, _ = fmt.Fprintf(progress, "Profile %s: adding the runner to %s and pushing it as %s.\n", p.profile, p.task.Image, p.target.TagStr())
		if err := r.push(ctx, p, credentials); err != nil {
			return fmt.Errorf("the image of profile %s: %w", p.profile, err)
		}
	}
	return nil
}

func (r *Release) pendingImages(ctx context.Context, registry string, credentials authn.Authenticator) ([]pending, error) {
	var images []pending
	seen := map[string]bool{}
	for _, profile := range slices.Sorted(maps.Keys(r.Installation.Profiles)) {
		tag, err := r.Tag(profile)
		if err != nil {
			return nil, err
		}
		if seen[tag] {
			continue
		}
		seen[tag] = true
		p := pending{profile: profile, task: r.Installation.Profiles[profile].Task}
		if p.target, err = name.NewTag(registry + "/" + r.Repository() + ":" + tag); err != nil {
			return nil, err
		}
		_, err = remote.Head(p.target, remote.WithContext(ctx), remote.WithAuth(credentials))
		if answer, ok := errors.AsType[*transport.Error](err); ok && answer.StatusCode == http.StatusNotFound {
			p.base, err = r.base(ctx, p, credentials)
			images = append(images, p)
		}
		if err != nil {
			return nil, fmt.Errorf("the image of profile %s: %w", profile, err)
		}
	}
	return images, nil
}

// base fetches the manifest and the settings of an image's base, but not its layers.
func (r *Release) base(ctx context.Context, p pending, credentials authn.Authenticator) (v1.Image, error) {
	source, err := name.ParseReference(p.task.Image)
	if err != nil {
		return nil, err
	}
	access := remote.WithAuthFromKeychain(authn.DefaultKeychain)
	if source.Context().Registry == p.target.Registry {
		access = remote.WithAuth(credentials)
	}
	base, err := remote.Image(source, remote.WithContext(ctx), access, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: p.task.Architecture}))
	if err != nil {
		return nil, fmt.Errorf("pulling %s for linux/%s; check image and architecture in %s: %w", p.task.Image, p.task.Architecture, r.File, err)
	}
	file, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	// An image of one platform is served whatever platform was asked for.
	if file.Architecture != p.task.Architecture {
		return nil, fmt.Errorf("its base is built for %s, not %s; set architecture in the profile", file.Architecture, p.task.Architecture)
	}
	return base, nil
}

func (r *Release) push(ctx context.Context, p pending, credentials authn.Authenticator) error {
	runner, err := r.binary("runner", p.task.Architecture)
	if err != nil {
		return err
	}
	image, err := addRunner(p.base, runner)
	if err != nil {
		return err
	}
	return remote.Write(p.target, image, remote.WithContext(ctx), remote.WithAuth(credentials))
}

// addRunner adds the runner as one layer and makes it the entry point, with no
// shell in between that would swallow SIGTERM.
func addRunner(base v1.Image, runner []byte) (v1.Image, error) {
	file, err := base.ConfigFile()
	if err != nil {
		return nil, err
	}
	settings := *file.Config.DeepCopy()
	settings.Entrypoint = []string{runnerPath}
	settings.Cmd = nil
	settings.StopSignal = "SIGTERM"
	settings.WorkingDir = "/"
	user, _, _ := strings.Cut(settings.User, ":")
	wasRoot := user == "" || user == "root" || user == "0"
	if wasRoot {
		settings.User = fmt.Sprintf("%d:%[1]d", userID)
		// The base's caches are root's.
		for _, variable := range []string{
			"USER=stackrun", "HOME=" + home, "XDG_CONFIG_HOME=" + home + "/.config", "XDG_CACHE_HOME=" + home + "/.cache", "GOPATH=" + home + "/go",
		} {
			prefix := variable[:strings.Index(variable, "=")+1]
			settings.Env = append(slices.DeleteFunc(settings.Env, func(old string) bool { return strings.HasPrefix(old, prefix) }), variable)
		}
	}
	var passwd []byte
	// A user who goes by a name is in the passwd file, or no container would start.
	if uid, gid, _ := strings.Cut(settings.User, ":"); isNumber(uid) {
		if !isNumber(gid) {
			gid = "0"
		}
		if passwd, err = passwdWith(base, uid, gid); err != nil {
			return nil, err
		}
	}
	layer, err := runnerLayer(base, runner, passwd, wasRoot)
	if err != nil {
		return nil, err
	}
	image, err := mutate.Append(base, mutate.Addendum{Layer: layer, History: v1.History{CreatedBy: "stackrun: add the runner"}})
	if err != nil {
		return nil, err
	}
	return mutate.Config(image, settings)
}

func isNumber(text string) bool {
	_, err := strconv.ParseUint(text, 10, 32)
	return err == nil
}

// runnerLayer holds the runner, its home, and a passwd file unless that is nil.
func runnerLayer(base v1.Image, runner, passwd []byte, wasRoot bool) (v1.Layer, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	add := func(name string, mode int64, content []byte) error {
		if err := w.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(content))}); err != nil {
			return err
		}
		_, err := w.Write(content)
		return err
	}
	err := errors.Join(
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "stackrun/", Mode: 0o755}),
		w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: home[1:] + "/", Mode: 0o700, Uid: userID, Gid: userID}),
		add(runnerPath[1:], 0o755, runner),
	)
	// A base that ran as root may keep its tools in root's home, as Pulumi's for .NET does.
	if wasRoot {
		err = errors.Join(err, w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "root/", Mode: 0o755}))
	}
	if passwd != nil {
		err = errors.Join(err, w.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: "etc/", Mode: 0o755}), add(passwdPath, 0o644, passwd))
	}
	format, formatErr := base.MediaType()
	if err := errors.Join(err, w.Close(), formatErr); err != nil {
		return nil, err
	}
	// A manifest that mixes Docker's and OCI's types is refused by some runtimes.
	layerType := types.DockerLayer
	if format == types.OCIManifestSchema1 {
		layerType = types.OCILayer
	}
	return tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(archive.Bytes())), nil }, tarball.WithMediaType(layerType))
}
