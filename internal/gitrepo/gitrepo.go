// Package gitrepo reads refs and trees from a Git server over HTTP or SSH, in memory
// and without the git program, which a Lambda function does not have.
//
// It never writes to the server, and uses the disk only for temporary files. A repository
// decides how large its answers are, so every fetch is bounded. The runner's checkout,
// which does use git, is in the subpackage checkout.
package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/client"
	"github.com/go-git/go-git/v6/plumbing/protocol"
	"github.com/go-git/go-git/v6/plumbing/transport"
	githttp "github.com/go-git/go-git/v6/plumbing/transport/http"

	"github.com/stackrun/stackrun/internal/forge"
	"github.com/stackrun/stackrun/internal/selection"
)

// Reader reads repositories. The zero value is ready to use.
type Reader struct{}

func connect(ctx context.Context, remote forge.Remote) (transport.Session, error) {
	if remote.SSH != nil {
		return connectSSH(ctx, remote)
	}
	address, err := url.Parse(remote.URL)
	if err != nil {
		return nil, err
	}
	var options []client.Option
	if remote.Password != "" {
		options = append(options, client.WithHTTPAuth(&githttp.BasicAuth{Username: remote.Username, Password: remote.Password}))
	}
	session, err := client.New(options...).Handshake(ctx, &transport.Request{URL: address, Command: transport.UploadPackService, Protocol: protocol.V2})
	switch {
	case errors.Is(err, transport.ErrAuthenticationRequired) && remote.Password == "":
		return nil, fmt.Errorf("%s asks for a credential; give its host a readToken in the installation", remote.URL)
	case errors.Is(err, transport.ErrAuthenticationRequired), errors.Is(err, transport.ErrAuthorizationFailed):
		return nil, fmt.Errorf("%s refused the credential; check the host's readToken or app in the installation", remote.URL)
	case errors.Is(err, transport.ErrRepositoryNotFound):
		return nil, fmt.Errorf("%s was not found; check its name, and that the host's credential may read it", remote.URL)
	case err != nil:
		return nil, fmt.Errorf("connecting to %s: %w", remote.URL, err)
	}
	return session, nil
}

// Refs returns a repository's branches and tags as they are now.
func (Reader) Refs(ctx context.Context, remote forge.Remote) (selection.Refs, error) {
	refs := selection.Refs{Branches: map[string]string{}, Tags: map[string]string{}}
	session, err := connect(ctx, remote)
	if err != nil {
		return refs, err
	}
	defer session.Close()
	listed, err := session.GetRemoteRefs(ctx, &transport.GetRemoteRefsOptions{RefPrefixes: []string{"HEAD", "refs/heads/", "refs/tags/"}})
	if errors.Is(err, transport.ErrEmptyRemoteRepository) {
		return refs, nil
	} else if err != nil {
		return refs, fmt.Errorf("listing the refs of %s: %w", remote.URL, err)
	}
	for _, ref := range listed.References {
		name := ref.Name().String()
		if ref.Name() == plumbing.HEAD && ref.Type() == plumbing.SymbolicReference {
			refs.DefaultBranch = strings.TrimPrefix(ref.Target().String(), "refs/heads/")
		} else if ref.Type() != plumbing.HashReference {
			continue
		} else if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			refs.Branches[branch] = ref.Hash().String()
		} else if tag, ok := strings.CutPrefix(name, "refs/tags/"); ok {
			// An annotated tag is listed twice; the entry with ^{} is its commit.
			if tag, peeled := strings.CutSuffix(tag, "^{}"); peeled || refs.Tags[tag] == "" {
				refs.Tags[tag] = ref.Hash().String()
			}
		}
	}
	return refs, nil
}
