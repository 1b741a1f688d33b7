package cli

import (
	"context"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
)

// git runs git in the current folder. What it says on failing is dropped, since that
// may quote a remote's URL with its password.
func git(ctx context.Context, args ...string) (output string, ok bool) {
	cmd := exec.CommandContext(ctx, "git", args...)
	// A partial clone would fetch any commit that it is asked about.
	cmd.Env = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_NO_LAZY_FETCH=1")
	cmd.WaitDelay = time.Second
	data, err := cmd.Output()
	return strings.TrimSpace(string(data)), err == nil
}

var fullCommit = regexp.MustCompile(`^[0-9a-f]{40}$`)

// resolveCommit returns the commit that a name such as HEAD~ or v1.2 stands for.
func resolveCommit(ctx context.Context, name string) (string, error) {
	if sha, ok := git(ctx, "rev-parse", "--verify", "--quiet", "--end-of-options", name+"^{commit}"); ok {
		return sha, nil
	}
	if sha := strings.ToLower(name); fullCommit.MatchString(sha) {
		return sha, nil
	}
	if _, inside := git(ctx, "rev-parse", "--git-dir"); !inside {
		return "", usage("this is not a Git checkout, or git is not on PATH; run the command in a checkout, or give a commit's full SHA and --repo")
	}
	return "", usage("this checkout has no commit %q; give a branch, a tag or a SHA", name)
}

// contains reports whether a commit is in the history of tip, as far as the checkout knows.
func contains(ctx context.Context, tip, commit string) bool {
	if tip == commit || tip == "" {
		return tip != ""
	}
	_, ok := git(ctx, "merge-base", "--is-ancestor", "--end-of-options", commit, tip)
	return ok
}

// remotes returns the checkout's remotes, first the one that `git push` would use.
func remotes(ctx context.Context) []string {
	listing, _ := git(ctx, "remote")
	branch, _ := git(ctx, "branch", "--show-current")
	pushed, _ := git(ctx, "for-each-ref", "--format=%(push:remotename)", "refs/heads/"+branch)
	names := strings.Fields(listing)
	for _, first := range []string{"origin", pushed} {
		if i := slices.Index(names, first); i > 0 {
			names = slices.Insert(slices.Delete(names, i, i+1), 0, first)
		}
	}
	return names
}

// repositoryAt returns the longest of names that is the end of a URL's path, or "".
func repositoryAt(url string, names []string) (found string) {
	url = strings.ToLower(strings.TrimSuffix(strings.TrimRight(url, "/"), ".git"))
	for _, name := range names {
		before, matches := strings.CutSuffix(url, strings.ToLower(name))
		if matches && (strings.HasSuffix(before, "/") || strings.HasSuffix(before, ":")) && len(name) > len(found) {
			found = name
		}
	}
	return found
}

// findRepository returns the repository that the checkout is of, or the one that is
// wanted, with the remote that leads there. There may be none: one can push to a URL.
func findRepository(ctx context.Context, known []protocol.Repository, wanted string) (repository, remote string, err error) {
	var names []string
	for _, r := range known {
		names = append(names, r.Name)
		if strings.EqualFold(r.Name, wanted) {
			repository = r.Name
		}
	}
	if wanted != "" && repository == "" {
		return "", "", usage("there is no repository %q; %s", wanted, config.Suggest(wanted, names, "`stackrun repos` lists them"))
	}
	for _, remote := range remotes(ctx) {
		url, _ := git(ctx, "remote", "get-url", "--", remote)
		if found := repositoryAt(url, names); found != "" && (repository == "" || found == repository) {
			return found, remote, nil
		}
	}
	if repository != "" {
		return repository, "", nil
	}
	related := slices.DeleteFunc(slices.Clone(known), func(r protocol.Repository) bool {
		_, has := git(ctx, "cat-file", "-e", "--end-of-options", r.Head+"^{commit}")
		return r.Head == "" || !has
	})
	switch {
	case len(related) == 1:
		return related[0].Name, "", nil
	case len(known) == 0:
		return "", "", usage("nothing has been pushed to stackrun, which has no repository yet; push to the Git remote that `stackrun local` printed, or list a repository in the installation file")
	default:
		return "", "", usage("no remote of this checkout is one of stackrun's repositories; list them with `stackrun repos`, and name one with --repo")
	}
}
