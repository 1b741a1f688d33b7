package pulumi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/blang/semver"
	"github.com/pulumi/pulumi/sdk/v3/go/auto"
)

func (w *Workspace) readVersion(ctx context.Context) error {
	version, err := w.cli(ctx, nil, "version")
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New("pulumi is not on PATH; install it, or use a runner image that has it")
	} else if err != nil {
		return err
	}
	if w.command.version, err = semver.ParseTolerant(version); err != nil {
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
