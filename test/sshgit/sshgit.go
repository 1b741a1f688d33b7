// Package sshgit is a Git server that is read over SSH on loopback, by one key.
package sshgit

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/stackrun/stackrun/test/harness"
)

// Server serves the repositories that [Server.Repo] makes.
type Server struct {
	// URL, Key and KnownHosts are what a host's ssh settings need.
	URL, Key, KnownHosts string
	// Old makes it a server without protocol v2, and Filters one that allows filters.
	Old, Filters atomic.Bool
	// LFS is its answer to git-lfs-authenticate for a download, by repository.
	LFS map[string]string
	// Open counts the connections.
	Open atomic.Int32

	t   testing.TB
	dir string
}

// NewKey returns a private key, as a file and parsed.
func NewKey(t testing.TB, passphrase string) (string, ssh.Signer) {
	_, key, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	if passphrase != "" {
		block, err = ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte(passphrase))
	}
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(block)), signer
}

// Start starts a server that ends with the test.
func Start(t testing.TB) *Server {
	harness.Tool(t, "ssh")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	key, user := NewKey(t, "")
	_, host := NewKey(t, "")
	address := listener.Addr().String()
	s := &Server{URL: "ssh://git@" + address, Key: key, KnownHosts: knownhosts.Line([]string{address}, host.PublicKey()), t: t, dir: t.TempDir()}
	settings := &ssh.ServerConfig{PublicKeyCallback: func(c ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if c.User() != "git" || !bytes.Equal(key.Marshal(), user.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return &ssh.Permissions{}, nil
	}}
	settings.AddHostKey(host)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go s.serve(conn, settings)
		}
	}()
	return s
}

// Repo returns an empty clone of a new repository, to which it pushes through the file system.
func (s *Server) Repo(path string) *harness.Repo {
	bare := filepath.Join(s.dir, path)
	repo := harness.NewRepo(s.t, bare)
	repo.Git("init", "--quiet", "--bare", "--initial-branch=main", bare)
	return repo
}

// Link stages a submodule without fetching it.
func Link(repo *harness.Repo, path, url, commit string) {
	repo.Run("mkdir", "-p", path)
	repo.Git("config", "--file", ".gitmodules", "submodule."+path+".path", path)
	repo.Git("config", "--file", ".gitmodules", "submodule."+path+".url", url)
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+commit+","+path)
}

func (s *Server) serve(conn net.Conn, settings *ssh.ServerConfig) {
	s.Open.Add(1)
	defer s.Open.Add(-1)
	defer conn.Close()
	_, channels, requests, err := ssh.NewServerConn(conn, settings)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		if channel, requests, err := offer.Accept(); err == nil {
			s.session(channel, requests)
		}
	}
}

func (s *Server) session(channel ssh.Channel, requests <-chan *ssh.Request) {
	defer channel.Close()
	env := harness.Env(s.dir)
	for request := range requests {
		var variable struct{ Name, Value string }
		var run struct{ Command string }
		switch {
		case request.Type == "env" && !s.Old.Load() && ssh.Unmarshal(request.Payload, &variable) == nil && variable.Name == "GIT_PROTOCOL":
			env = append(env, "GIT_PROTOCOL="+variable.Value)
			_ = request.Reply(true, nil)
		case request.Type == "exec" && ssh.Unmarshal(request.Payload, &run) == nil && strings.HasPrefix(run.Command, "git-upload-pack "):
			_ = request.Reply(true, nil)
			var exit struct{ Status uint32 }
			if s.uploadPack(channel, env, strings.Trim(strings.TrimPrefix(run.Command, "git-upload-pack "), "'")) != nil {
				exit.Status = 1
			}
			_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(exit))
			return
		case request.Type == "exec" && strings.HasPrefix(run.Command, "git-lfs-authenticate '") && strings.HasSuffix(run.Command, "' download"):
			_ = request.Reply(true, nil)
			_, _ = io.WriteString(channel, s.LFS[strings.Split(run.Command, "'")[1]])
			_, _ = channel.SendRequest("exit-status", false, make([]byte, 4))
			return
		default:
			_ = request.Reply(false, nil)
		}
	}
}

func (s *Server) uploadPack(channel ssh.Channel, env []string, path string) error {
	args := []string{"upload-pack", "--strict", filepath.Join(s.dir, filepath.Clean("/"+path))}
	if s.Filters.Load() {
		args = slices.Insert(args, 0, "-c", "uploadpack.allowFilter=true")
	}
	cmd := exec.Command("git", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = env, channel, channel.Stderr()
	// With the channel as Stdin, Run would wait for the client to hang up first.
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(stdin, channel)
		_ = stdin.Close()
	}()
	return cmd.Run()
}
