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

// commitRequest returns the smallest request that gets a commit from a server. Before
// protocol v2, a server by default hands out only what its refs point at.
func commitRequest(ctx context.Context, session transport.Session, commit plumbing.Hash) (*transport.FetchRequest, error) {
	shallow := &transport.FetchRequest{Wants: []plumbing.Hash{commit}, Depth: 1}
	if session.Capabilities().Supports(capability.AllowReachableSHA1InWant) {
		return shallow, nil
	}
	listed, err := session.GetRemoteRefs(ctx, &transport.GetRemoteRefsOptions{})
	if err != nil {
		return nil, err
	}
	tips := map[string]plumbing.Hash{}
	tag := ""
	for _, ref := range listed.References {
		switch name, peeled := strings.CutSuffix(ref.Name().String(), "^{}"); {
		case ref.Hash() == commit && !peeled:
			return shallow, nil
		case ref.Hash() == commit:
			tag = name
		case !peeled && (ref.Name().IsBranch() || ref.Name().IsTag()):
			tips[name] = ref.Hash()
		}
	}
	if annotation, ok := tips[tag]; ok {
		return &transport.FetchRequest{Wants: []plumbing.Hash{annotation}, Depth: 1}, nil
	}
	history := slices.Collect(maps.Values(tips))
	plumbing.HashesSort(history)
	return &transport.FetchRequest{Wants: slices.Compact(history)}, nil
}
