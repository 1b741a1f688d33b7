// Package checkout puts the files of one commit in a folder. It uses the git
// program, so that attributes and line ends come out as they do for people.
package checkout

import (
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

// clone is a repository without history. Its credential is written to no file and no
// command line.
type clone struct {
	dir string
	env []string
}

func start(ctx context.Context, dir string, env []string, remote forge.Remote) (clone, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return clone{}, err
	}
	basic := base64.StdEncoding.EncodeToString([]byte(remote.Username + ":" + remote.Password))
	env = append(slices.Clip(env),
		"GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_COUNT=3",
		"GIT_CONFIG_KEY_0=http."+remote.URL+".extraHeader", "GIT_CONFIG_VALUE_0=Authorization: Basic "+basic,
		"GIT_CONFIG_KEY_1=credential.helper", "GIT_CONFIG_VALUE_1=",
		"GIT_CONFIG_KEY_2=maintenance.auto", "GIT_CONFIG_VALUE_2=false",
	)
	c := clone{dir, env}
	if _, err := c.git(ctx, "init", "--quiet", "--template=", "--initial-branch=main"); err != nil {
		return c, err
	}
	_, err := c.git(ctx, "remote", "add", "--", "origin", remote.URL)
	return c, err
}

func (c clone) git(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = c.dir, c.env, time.Second
	output, err := cmd.CombinedOutput()
	if errors.Is(err, exec.ErrNotFound) {
		return "", errors.New("git is not on PATH; use a runner image that has it")
	} else if err != nil {
		return "", fmt.Errorf("git %s: %s (%w)", args[0], strings.TrimSpace(string(output)), err)
	}
	return string(output), nil
}

// fetch gets one commit. ref, if not empty, is fetched instead from a server that will
// not hand out a commit by name.
func (c clone) fetch(ctx context.Context, commit, ref string) error {
	_, err := c.git(ctx, "fetch", "--quiet", "--no-tags", "--depth=1", "--", "origin", commit)
	if err == nil || ref == "" || c.fetch(ctx, ref, "") != nil {
		return err
	}
	// If the ref has moved on, the commit is still not there.
	if _, missing := c.git(ctx, "cat-file", "-e", commit); missing != nil {
		return err
	}
	return nil
}

func (c clone) checkOut(ctx context.Context, commit string) error {
	_, err := c.git(ctx, "checkout", "--quiet", "--detach", commit, "--")
	return err
}

// Commit checks out exactly one commit into dir. ref, if not empty, leads to it.
func Commit(ctx context.Context, dir string, env []string, remote forge.Remote, commit, ref string) error {
	c, err := start(ctx, dir, env, remote)
	if err == nil {
		err = c.fetch(ctx, commit, ref)
	}
	if err != nil {
		return err
	}
	return c.checkOut(ctx, commit)
}

// Revision checks out whatever a branch, a tag, a commit or HEAD stands for now.
func Revision(ctx context.Context, dir string, env []string, remote forge.Remote, revision string) error {
	c, err := start(ctx, dir, env, remote)
	if err == nil {
		err = c.fetch(ctx, revision, "")
	}
	if err != nil {
		return err
	}
	return c.checkOut(ctx, "FETCH_HEAD")
}
