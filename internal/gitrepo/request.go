package gitrepo

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/go-git/go-git/v6/plumbing"
	"github.com/go-git/go-git/v6/plumbing/protocol/capability"
	"github.com/go-git/go-git/v6/plumbing/transport"
)

// commitRequests returns a function that gives the smallest request which gets a commit from
// a server. Before protocol v2, a server by default hands out only what its refs point at.
func commitRequests(ctx context.Context, session transport.Session) (func(plumbing.Hash) *transport.FetchRequest, error) {
	if session.Capabilities().Supports(capability.AllowReachableSHA1InWant) {
		return shallow, nil
	}
	listed, err := session.GetRemoteRefs(ctx, &transport.GetRemoteRefsOptions{})
	if err != nil {
		return nil, err
	}
	return func(commit plumbing.Hash) *transport.FetchRequest { return requestByRefs(listed.References, commit) }, nil
}

func shallow(want plumbing.Hash) *transport.FetchRequest {
	return &transport.FetchRequest{Wants: []plumbing.Hash{want}, Depth: 1}
}

func requestByRefs(refs []*plumbing.Reference, commit plumbing.Hash) *transport.FetchRequest {
	tips := map[string]plumbing.Hash{}
	tag := ""
	for _, ref := range refs {
		switch name, peeled := strings.CutSuffix(ref.Name().String(), "^{}"); {
		case ref.Hash() == commit && !peeled:
			return shallow(commit)
		case ref.Hash() == commit:
			tag = name
		case !peeled && (ref.Name().IsBranch() || ref.Name().IsTag()):
			tips[name] = ref.Hash()
		}
	}
	if annotation, ok := tips[tag]; ok {
		return shallow(annotation)
	}
	history := slices.Collect(maps.Values(tips))
	plumbing.HashesSort(history)
	return &transport.FetchRequest{Wants: slices.Compact(history)}
}
