package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/sshgit"
)

func TestAPlainSSHRemoteWithASubmoduleDeploys(t *testing.T) {
	t.Parallel()
	server := sshgit.Start(t)
	l := startWith(t, fmt.Sprintf("hosts: {git: {ssh: {url: %q, key: {secret: key}, knownHosts: %q}}}\nrepositories: [{name: infra.git, poll: 1h}]\n",
		server.URL, server.KnownHosts))
	repo, lib := server.Repo("infra.git"), server.Repo("lib.git")
	lib.Write("text", "pinned")
	sshgit.Link(repo, "app/lib", "../lib.git", lib.Ship())
	lib.Write("text", "later")
	lib.Ship()
	program(repo, "name: a, content: {fn::readFile: ./bundle}")
	const bundles = "dir: app, hooks: {afterInstall: 'cp -rL lib copy; find copy -name text -exec cat {} + > bundle'}"
	repo.Write("stackrun.yaml", l.Cloud.Settings(bundles))
	repo.Ship()

	l.SetSecret("key", server.Key)
	require.Contains(t, l.Stackrun("repo", "connect", "infra"), "infra is polled")
	require.Contains(t, l.Stackrun("logs", l.Ended(app, lifecycle.Failed).ID), "set `submodules: true`")
	require.Contains(t, l.Try("stackrun", "doctor").Stdout, "polled every 1h")
	status, answer := harness.Request(t, http.MethodPost, l.Info.URL+"/hooks/git", nil)
	require.Equal(t, http.StatusNotFound, status)
	require.Contains(t, answer, "takes no webhooks")

	// Nothing announces this push, so it is the next poll that finds it.
	repo.Write("stackrun.yaml", l.Cloud.Settings(bundles+", submodules: true"))
	commit := repo.Ship()
	stop(t, l)
	l.Start("--clock", time.Now().Add(2*time.Hour).UTC().Format(time.RFC3339))
	harness.Eventually(t, "the push is found", func() bool { return len(l.Runs(app)) == 2 })
	l.Ended(app, lifecycle.Succeeded)
	require.Equal(t, []string{"pinned"}, l.Cloud.Contents("a"))
	require.Contains(t, l.Statuses("infra", commit), "stackrun/"+app)
}

func TestFilesInGitLFSArriveWhole(t *testing.T) {
	harness.Tool(t, "git-lfs")
	l, repo := project(t, "keepWarm: 10m", "name: a, content: {fn::readFile: ../assets/one.bin}", "name: b, content: {fn::readFile: copy of one.bin}")
	repo.Git("lfs", "install", "--local")
	repo.Git("lfs", "track", "*.bin")
	ship := func(content string, flags ...string) {
		repo.Write("assets/one.bin", content)
		repo.Write("app/copy of one.bin", content)
		repo.Commit()
		repo.Push(append(flags, "HEAD")...)
	}
	for _, content := range []string{"small", strings.Repeat("large", 1000)} {
		ship(content)
		require.Contains(t, repo.Git("show", "HEAD:assets/one.bin"), "oid sha256:")
		l.Ended(app, lifecycle.Succeeded)
		require.Equal(t, [][]string{{content}, {content}}, [][]string{l.Cloud.Contents("a"), l.Cloud.Contents("b")})
	}

	ship("never uploaded", "--no-verify")
	require.Contains(t, l.Ended(app, lifecycle.Failed).Error, `kept in Git LFS, and cannot be fetched: app/copy of one.bin, assets/one.bin: the server says "the object has not been pushed"`)

	// Files that the stack does not use hold nothing up.
	repo.Git("lfs", "push", "--all", "origin")
	repo.Write(".lfsconfig", "[lfs]\nfetchexclude = huge.bin,/videos\n")
	repo.Write("videos/excluded.bin", "excluded")
	repo.Write("design/missing.bin", "missing")
	repo.Commit()
	repo.Push("--no-verify", "HEAD")
	l.Stackrun("run", app, "up", "--wait")
	require.Equal(t, []string{"never uploaded"}, l.Cloud.Contents("a"))
	require.Contains(t, l.Runs()[0].Warnings[0], "cannot be fetched: design/missing.bin: ")
}
