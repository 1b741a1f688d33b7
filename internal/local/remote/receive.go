package remote

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
)

// usualDefaults are the branches that can become the default by being pushed. Any
// other first branch might be an experiment, which must not deploy.
var usualDefaults = []string{"main", "master", "trunk"}

// receive takes a push, and says what it changed.
func (g git) receive(ctx context.Context, body io.Reader, report io.Writer) (Push, error) {
	var push Push
	before, _, err := g.refs(ctx)
	if err != nil {
		return push, err
	}
	if err := g.run(ctx, body, report, "receive-pack", "--stateless-rpc", "."); err != nil {
		return push, err
	}
	after, head, err := g.refs(ctx)
	if err != nil {
		return push, err
	}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for _, ref := range slices.Sorted(maps.Keys(all)) {
		if before[ref] != after[ref] {
			push.Refs = append(push.Refs, ref)
		}
	}

	if head == "" {
		var unborn strings.Builder
		if err := g.run(ctx, nil, &unborn, "symbolic-ref", "HEAD"); err != nil {
			return push, err
		}
		head = strings.TrimSpace(unborn.String())
	}
	push.DefaultBranch = strings.TrimPrefix(head, "refs/heads/")
	exists := func(branch string) bool { return after["refs/heads/"+branch] != "" }
	if i := slices.IndexFunc(usualDefaults, exists); i >= 0 && !exists(push.DefaultBranch) {
		push.DefaultBranch = usualDefaults[i]
		err = g.run(ctx, nil, io.Discard, "symbolic-ref", "HEAD", "refs/heads/"+push.DefaultBranch)
	}
	push.Unborn = !exists(push.DefaultBranch)
	return push, err
}

// refs returns the refs, and the one of them that HEAD names, if it exists.
func (g git) refs(ctx context.Context) (refs map[string]string, head string, err error) {
	var listing strings.Builder
	err = g.run(ctx, nil, &listing, "for-each-ref", "--format=%(HEAD)%(objectname) %(refname)")
	refs = map[string]string{}
	for line := range strings.Lines(listing.String()) {
		line, isHead := strings.CutPrefix(strings.TrimSpace(line), "*")
		hash, ref, _ := strings.Cut(line, " ")
		refs[ref] = hash
		if isHead {
			head = ref
		}
	}
	return refs, head, err
}
