package gitrepo_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/gitrepo/checkout"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/test/harness"
	"github.com/stackrun/stackrun/test/sshgit"
)

func overSSH(s *sshgit.Server) forge.Remote {
	return forge.Remote{URL: s.URL + "/infra.git", SSH: &forge.SSHKey{Private: strings.TrimSpace(s.Key), KnownHosts: s.KnownHosts}}
}

func TestReadingOverSSH(t *testing.T) {
	server := sshgit.Start(t)
	repo, source := server.Repo("infra.git"), overSSH(server)
	refs, err := gitrepo.Reader{}.Refs(t.Context(), source)
	require.NoError(t, err)
	require.Empty(t, refs.Branches)

	commits := map[string]string{}
	for _, name := range []string{"buried", "tagged", "head"} {
		repo.Write("app/Pulumi.yaml", "name: "+name)
		commits[name] = repo.Commit()
	}
	repo.Git("tag", "--annotate", "--message", "One", "v1", commits["tagged"])
	repo.Push("--tags", "main")

	for _, c := range []struct{ old, filters bool }{{false, true}, {false, false}, {true, true}, {true, false}} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			temporary := filepath.Join(t.TempDir(), "it's a folder")
			require.NoError(t, os.Mkdir(temporary, 0o700))
			t.Setenv("TMPDIR", temporary)
			server.Old.Store(c.old)
			server.Filters.Store(c.filters)
			refs, err := gitrepo.Reader{}.Refs(t.Context(), source)
			require.NoError(t, err)
			require.Equal(t, selection.Refs{
				DefaultBranch: "main", Branches: map[string]string{"main": commits["head"]}, Tags: map[string]string{"v1": commits["tagged"]},
			}, refs)
			for name, commit := range commits {
				tree, err := gitrepo.Reader{}.Tree(t.Context(), source, commit)
				require.NoError(t, err, name)
				project, err := selection.Locate(tree, "app")
				require.NoError(t, err)
				require.Equal(t, name, project.Name)

				work := harness.Shell{T: t, Dir: t.TempDir()}
				require.NoError(t, checkout.Merged(t.Context(), work.Dir, repo.Env, source, checkout.Merge{Head: commit, HeadRef: "refs/heads/main"}))
				require.Equal(t, "name: "+name, work.Run("cat", "app/Pulumi.yaml").Stdout)
			}
			harness.Eventually(t, "every connection is closed", func() bool { return server.Open.Load() == 0 })
			left, err := os.ReadDir(temporary)
			require.NoError(t, err)
			require.Empty(t, left, "the key is gone")
		})
	}
}

func TestSSHFailuresSayWhatToDo(t *testing.T) {
	server := sshgit.Start(t)
	repo := server.Repo("infra.git")
	commit := repo.Ship()
	other, stranger := sshgit.NewKey(t, "")
	locked, _ := sshgit.NewKey(t, "passphrase")
	address := strings.TrimPrefix(server.URL, "ssh://git@")
	for want, change := range map[string]func(*forge.Remote){
		"refused the SSH key":  func(r *forge.Remote) { r.SSH.Private = other },
		"has a passphrase":     func(r *forge.Remote) { r.SSH.Private = locked },
		"is not a private key": func(r *forge.Remote) { r.SSH.Private = server.KnownHosts },
		"is not one in the host's ssh.knownHosts": func(r *forge.Remote) {
			r.SSH.KnownHosts = knownhosts.Line([]string{address}, stranger.PublicKey())
		},
		"ssh.knownHosts": func(r *forge.Remote) {
			r.SSH.KnownHosts = strings.Replace(r.SSH.KnownHosts, "127.0.0.1", "other.test", 1)
		},
		"was not found|Could not read from remote repository": func(r *forge.Remote) { r.URL += "x" },
	} {
		source := overSSH(server)
		change(&source)
		_, err := gitrepo.Reader{}.Refs(t.Context(), source)
		require.Regexp(t, want, err)
		require.Regexp(t, want, checkout.Merged(t.Context(), t.TempDir(), repo.Env, source, checkout.Merge{Head: commit}))
	}
	harness.Eventually(t, "every connection is closed", func() bool { return server.Open.Load() == 0 })
	t.Setenv("PATH", t.TempDir())
	require.ErrorContains(t, checkout.Merged(t.Context(), t.TempDir(), repo.Env, overSSH(server), checkout.Merge{Head: commit}), "ssh is not on PATH")
}

func TestASilentSSHServerIsGivenUpOn(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	key, signer := sshgit.NewKey(t, "")
	address := listener.Addr().String()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err = gitrepo.Reader{}.Refs(ctx, forge.Remote{
		URL: "ssh://git@" + address + "/infra", SSH: &forge.SSHKey{Private: key, KnownHosts: knownhosts.Line([]string{address}, signer.PublicKey())},
	})
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
