// Package checkout puts the files of one commit in a folder. It uses the git
// program, so that attributes and line ends come out as they do for people.
package checkout

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/forge"
)

// Commit checks out exactly one commit into dir, without history. ref, if not
// empty, is fetched instead from a server that will not hand out a commit by
// name. The credential is written to no file and no command line.
func Commit(ctx context.Context, dir string, env []string, remote forge.Remote, commit, ref string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	basic := base64.StdEncoding.EncodeToString([]byte(remote.Username + ":" + remote.Password))
	env = append(slices.Clip(env),
		"GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=http."+remote.URL+".extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+basic,
		"GIT_CONFIG_KEY_1=credential.helper", "GIT_CONFIG_VALUE_1=",
		"GIT_CONFIG_KEY_2=maintenance.auto", "GIT_CONFIG_VALUE_2=false",
	)
	git := func(args ...string) error {
		cmd := exec.CommandContext(ctx, "git", args...)
		cmd.Dir, cmd.Env, cmd.WaitDelay = dir, env, time.Second
		output, err := cmd.CombinedOutput()
		if errors.Is(err, exec.ErrNotFound) {
			return errors.New("git is not on PATH; use a runner image that has it")
		} else if err != nil {
			return fmt.Errorf("git %s: %s (%w)", args[0], strings.TrimSpace(string(output)), err)
		}
		return nil
	}
	fetch := func(what string) error {
		return git("fetch", "--quiet", "--no-tags", "--depth=1", "--", "origin", what)
	}

	if err := git("init", "--quiet", "--template=", "--initial-branch=main"); err != nil {
		return err
	}
	if err := git("remote", "add", "--", "origin", remote.URL); err != nil {
		return err
	}
	fetchErr := fetch(commit)
	if fetchErr != nil && (ref == "" || fetch(ref) != nil) {
		return fetchErr
	}
	// If the ref was fetched and has moved on, the commit is not there.
	if err := git("checkout", "--quiet", "--detach", commit, "--"); err != nil {
		return cmp.Or(fetchErr, err)
	}
	return nil
}
