// Package checkout puts the files of one commit in a folder. It uses the git
// program, so that attributes and line ends come out as they do for people.
//
// It owns that folder, with its submodules and Git LFS files. The repository's code runs
// there afterwards, so no credential is left on disk, and none is sent to another host
// that the repository names.
package checkout

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/stackrun/stackrun/internal/forge"
)

// Part is [Merged] for a part of the repository. It fetches the contents of no other.
func Part(ctx context.Context, dir string, env []string, remote forge.Remote, m Merge, part Sparse) error {
	return withClone(ctx, dir, env, source{Remote: remote}, func(c clone) error {
		c.blobless = true
		if err := errors.Join(c.configure("[core]", "sparseCheckout = true", "sparseCheckoutCone = false"), c.limit(part)); err != nil {
			return err
		}
		if err := c.merge(ctx, m); err != nil {
			return err
		}
		return c.widen(ctx, part)
	})
}

// Describe returns the first line and the author of a commit that dir has.
func Describe(ctx context.Context, dir string, env []string, commit string) (subject, author string, err error) {
	text, err := clone{dir: dir, env: gitEnv(env, source{})}.git(ctx, "log", "-1", "--no-show-signature", "--encoding=UTF-8", "--format=%an%n%s", commit, "--")
	author, subject, _ = strings.Cut(strings.ToValidUTF8(strings.TrimRight(text, "\n"), "\uFFFD"), "\n")
	return subject, author, err
}

// Revision checks out whatever a branch, a tag, a commit or HEAD stands for now.
func Revision(ctx context.Context, dir string, env []string, remote forge.Remote, revision string) error {
	return withClone(ctx, dir, env, source{Remote: remote}, func(c clone) error {
		if err := c.fetch(ctx, revision, ""); err != nil {
			return err
		}
		// FETCH_HEAD is some branch if the commit came with all of history.
		if commitName.MatchString(revision) {
			return c.checkOut(ctx, revision)
		}
		return c.checkOut(ctx, "FETCH_HEAD")
	})
}

var commitName = regexp.MustCompile(`^[0-9a-f]{40}$`)
