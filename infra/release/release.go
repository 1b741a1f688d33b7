// Package release is what gets deployed: an installation file and the binaries
// that go with it. It makes the functions' packages and the runner's images, with
// neither Docker nor the CDK.
package release

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

// Functions names the Lambda functions.
var Functions = []string{"webhook", "dispatch", "status", "clock", "api"}

// EnvBinaries names the folder of the binaries, for [FromEnv].
const EnvBinaries = "STACKRUN_BINARIES"

// Description is that of the installation's CloudFormation stack, and tells it from anyone else's.
const Description = "stackrun: Git pushes become Pulumi runs"

// Release is an installation with its binaries.
type Release struct {
	Installation *config.Installation
	// File is the installation file's path.
	File string
	// Account and Region are where it is being deployed, if that is known.
	Account, Region string
	// Zones are the IDs of the zones of the installation's own network. They are the file's
	// unless the installer has chosen some. With none, CloudFormation takes the first two by name.
	Zones []string

	content  []byte
	binaries string
}

// Open reads an installation file. binaries is an unpacked release archive, or the folder that
// `make binaries` fills: linux-arm64 with the functions and the runner, linux-amd64 with the runner.
func Open(file, binaries string) (*Release, error) {
	content, err := os.ReadFile(file)
	if errors.Is(err, os.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s; start from a copy of examples/installation.yaml", file)
	} else if err != nil {
		return nil, err
	}
	installation, err := config.ParseInstallation(file, content)
	if err != nil {
		return nil, err
	}
	return &Release{Installation: installation, File: file, Zones: installation.Hosting.Zones, content: content, binaries: binaries}, nil
}

// FromEnv is [Open] for STACKRUN_INSTALLATION and STACKRUN_BINARIES, which default
// to installation.yaml and dist. The CDK CLI adds the account and the region.
func FromEnv() (*Release, error) {
	r, err := Open(cmp.Or(os.Getenv(protocol.EnvInstallation), protocol.InstallationFile), cmp.Or(os.Getenv(EnvBinaries), "dist"))
	if err == nil {
		r.Account, r.Region = os.Getenv("CDK_DEFAULT_ACCOUNT"), os.Getenv("CDK_DEFAULT_REGION")
	}
	return r, err
}

func (r *Release) binary(name, architecture string) ([]byte, error) {
	content, err := os.ReadFile(filepath.Join(r.binaries, "linux-"+architecture, name))
	if err != nil {
		return nil, fmt.Errorf("%w; unpack the whole release archive, or run `make binaries` in a checkout", err)
	}
	return content, nil
}

// Stage puts a function's package in a folder.
func (r *Release) Stage(function, dir string) error {
	binary, err := r.binary(function, "arm64")
	if err != nil {
		return err
	}
	return errors.Join(
		writeFile(filepath.Join(dir, "bootstrap"), binary, 0o755),
		writeFile(filepath.Join(dir, protocol.InstallationFile), r.content, 0o644),
	)
}

// writeFile gives a file its mode whatever the umask is. The CDK's zip keeps modes, and
// Lambda runs a function as a user who does not own its files.
func writeFile(name string, content []byte, mode os.FileMode) error {
	if err := os.WriteFile(name, content, mode); err != nil {
		return err
	}
	return os.Chmod(name, mode)
}

// Repository returns the name of the ECR repository of the runner's images.
func (r *Release) Repository() string { return r.Installation.Name + "/runner" }

// AssetsBucket returns the name of the bucket from which CloudFormation reads the functions' code.
func (r *Release) AssetsBucket(account, region string) string {
	return fmt.Sprintf("%s-assets-%s-%s", r.Installation.Name, account, region)
}

// Tag returns the tag of a profile's image. It follows from what goes into the
// image, so it is known without a network, and a changed image gets a new one.
func (r *Release) Tag(profile string) (string, error) {
	task := r.Installation.Profiles[profile].Task
	runner, err := r.binary("runner", task.Architecture)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(fmt.Appendf(runner, "\x00%s\x00%d", task.Image, imageLayout))
	return fmt.Sprintf("%s-%x", task.Architecture, sum[:10]), nil
}
