package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"github.com/go-git/go-git/v6/plumbing/protocol"
	"github.com/go-git/go-git/v6/plumbing/transport"
	gitssh "github.com/go-git/go-git/v6/plumbing/transport/ssh"
	gitknownhosts "github.com/go-git/go-git/v6/plumbing/transport/ssh/knownhosts"
	"github.com/kevinburke/ssh_config"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/forge"
)

// connectSSH opens a connection that lasts until the session is closed or ctx ends.
func connectSSH(ctx context.Context, remote forge.Remote) (transport.Session, error) {
	address, ok := config.ParseGitAddress(remote.URL)
	if !ok {
		return nil, fmt.Errorf("%s is not an SSH address; check the host's ssh.url", remote.URL)
	}
	settings, err := clientConfig(address, remote.SSH)
	if err != nil {
		return nil, err
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address.Endpoint())
	if err != nil {
		return nil, fmt.Errorf("connecting to %s: %w", remote.URL, err)
	}
	// The handshake heeds no context, so a silent server would hold it for ever.
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	// As in Git, ssh://host/~user/x is under a home folder.
	if strings.HasPrefix(address.Path, "/~") {
		address.Path = address.Path[1:]
	}
	session, err := gitssh.NewTransport(gitssh.Options{
		ClientConfig: func(context.Context, *transport.Request) (*ssh.ClientConfig, error) { return settings, nil },
		DialContext:  func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		UserSettings: noUserSettings,
	}).Handshake(ctx, &transport.Request{
		URL: &url.URL{Scheme: "ssh", Host: address.Endpoint(), Path: address.Path}, Command: transport.UploadPackService, Protocol: protocol.V2,
	})
	if err == nil {
		return session, nil
	}
	stop()
	_ = conn.Close()
	switch text := err.Error(); {
	case ctx.Err() != nil:
		return nil, fmt.Errorf("connecting to %s: %w", remote.URL, ctx.Err())
	case strings.Contains(text, "knownhosts:"), strings.Contains(text, "no common algorithm for host key"):
		return nil, forge.WrongHostKey(remote.URL)
	case strings.Contains(text, "unable to authenticate"):
		return nil, forge.KeyRefused(remote.URL)
	case strings.Contains(text, "handshake failed"):
		return nil, fmt.Errorf("connecting to %s: %w", remote.URL, err)
	default:
		return nil, fmt.Errorf("%s was not found (%w); check its name, and that the host's SSH key may read it", remote.URL, err)
	}
}

// noUserSettings keeps ~/.ssh/config from renaming a host in local mode.
func noUserSettings(context.Context, *transport.Request) (*ssh_config.UserSettings, error) {
	settings := &ssh_config.UserSettings{}
	settings.ConfigFinder(func() string { return os.DevNull })
	return settings, nil
}

func clientConfig(address config.GitAddress, key *forge.SSHKey) (*ssh.ClientConfig, error) {
	signer, err := key.Signer()
	if err != nil {
		return nil, err
	}
	known, err := parseKnownHosts(key.KnownHosts)
	if err != nil {
		return nil, fmt.Errorf("reading the host's ssh.knownHosts: %w", err)
	}
	// A server has keys of several kinds, and has to be asked for one that is known.
	algorithms := known.HostKeyAlgorithms(address.Endpoint())
	if len(algorithms) == 0 {
		return nil, fmt.Errorf("the host's ssh.knownHosts has no line for %s; add one, as ssh-keyscan prints it", knownhosts.Normalize(address.Endpoint()))
	}
	return &ssh.ClientConfig{
		User: address.User, Auth: []ssh.AuthMethod{ssh.PublicKeys(signer)}, HostKeyCallback: known.HostKeyCallback(), HostKeyAlgorithms: algorithms,
	}, nil
}

// parseKnownHosts goes by way of a file, as the library reads nothing else.
func parseKnownHosts(text string) (*gitknownhosts.HostKeyDB, error) {
	file, err := os.CreateTemp("", "stackrun-known-hosts-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return nil, err
	}
	return gitknownhosts.NewDB(file.Name())
}
