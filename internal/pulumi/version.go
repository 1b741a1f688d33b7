package pulumi

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
)

// linkedVersion is how a release of Pulumi is told its version as it is built.
var linkedVersion = regexp.MustCompile(`github\.com/pulumi/pulumi/\S+/version\.Version=v?(\d+\.\d+\.\d+)(?:\s|$)`)

// builtVersion reads the version from the program's file, which saves starting it. It
// returns "" for a file that does not say, such as a wrapper.
func builtVersion(program string) string {
	file, _ := exec.LookPath(program)
	info, err := buildinfo.ReadFile(file)
	if err != nil || info.Path != "github.com/pulumi/pulumi/pkg/v3/cmd/pulumi" {
		return ""
	}
	for _, setting := range info.Settings {
		if match := linkedVersion.FindStringSubmatch(setting.Value); setting.Key == "-ldflags" && match != nil {
			return match[1]
		}
	}
	return ""
}

func (w *Workspace) readVersion(ctx context.Context) (err error) {
	version := builtVersion(w.command.program)
	if version == "" {
		version, err = w.cli(ctx, nil, "version")
	}
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("pulumi is not on PATH; install it, or use a runner image that has it")
	} else if err != nil {
		return err
	}
	w.command.version, err = semver.ParseTolerant(version)
	if err != nil {
		return fmt.Errorf("`pulumi version` printed %q, which is no version; use a released build", version)
	}
	return nil
}

// pin switches to the version that was asked for. It is kept where the Automation API
// keeps versions, which downloads it if it is not there.
func (w *Workspace) pin(ctx context.Context) error {
	wanted := w.options.Version
	home, _ := os.UserHomeDir()
	root := filepath.Join(cmp.Or(os.Getenv("PULUMI_HOME"), filepath.Join(home, ".pulumi")), "versions", wanted)
	w.command.program = filepath.Join(root, "bin", "pulumi")
	if _, err := os.Stat(w.command.program); err != nil {
		if _, err := auto.InstallPulumiCommand(ctx, &auto.PulumiCommandOptions{Version: semver.MustParse(wanted), Root: root}); err != nil {
			return fmt.Errorf("pulumiVersion %s cannot be downloaded; check that it exists, or use an image that has it on PATH or in %s: %w", wanted, root, err)
		}
	}
	// Pulumi would take another version's language hosts from PATH before its own.
	w.Setenv("PATH", filepath.Dir(w.command.program)+string(os.PathListSeparator)+w.command.getenv("PATH"))
	if err := w.readVersion(ctx); err != nil || w.Version() == wanted {
		return err
	}
	return fmt.Errorf("%s is version %s, not %s; remove it", w.command.program, w.Version(), wanted)
}

// getenv returns the value that Pulumi gets for a variable.
func (c *command) getenv(name string) string {
	for _, variable := range slices.Backward(c.env) {
		if value, found := strings.CutPrefix(variable, name+"="); found {
			return value
		}
	}
	return ""
}
