package pushes

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

const (
	// maxOldTrees bounds the commits that are held in memory besides the heads.
	maxOldTrees = 3
	// A proof is looked for among the last maxHistory runs, at up to maxProvers commits.
	maxHistory = 200
	maxProvers = 10
)

// retaker fits a reading's observations to the stacks as they are when they are told.
// That is nothing at all, except once after a stack's paths have changed, or if it has questions.
type retaker struct {
	*reading
	// outdated holds, for a commit, the folders of the stacks that will be asked about it.
	outdated map[string][]string
	// sources are the folders of the stacks that others are promoted from.
	sources []string
	// entries and reads are those of every stack, by name.
	entries map[string]*config.Stack
	reads   map[string]lifecycle.Reads

	// mu guards the rest, and every tree.
	mu sync.Mutex
	// old are the commits whose trees only this has fetched, the last used at the end.
	old []string
	// gone are the commits that cannot be fetched, and prepared those whose trees have the
	// manifests of their outdated stacks.
	gone, prepared map[string]bool
}

func (r *reading) newRetaker(p *plan, known map[string]lifecycle.Stack) *retaker {
	t := &retaker{reading: r, outdated: map[string][]string{}, gone: map[string]bool{}, prepared: map[string]bool{}}
	t.entries, t.reads = p.settingsByName(), map[string]lifecycle.Reads{}
	for _, s := range p.updates {
		t.reads[s.name] = known[s.name].Reads
		if len(s.promoted) > 0 {
			t.sources = append(t.sources, s.entry.Dir)
		}
		for _, commit := range known[s.name].ToRetake() {
			if s.Revision != nil {
				t.outdated[commit] = append(t.outdated[commit], s.entry.Dir)
			}
		}
	}
	return t
}

// observation returns what to tell a stack. It may be called again, if that has changed.
func (t *retaker) observation(ctx context.Context, s stackUpdate, state *lifecycle.State) (o lifecycle.Observation, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	stack := state.Stack
	o = s.Observation
	if o.Revision != nil {
		o.Revision = new(o.Revision.With(stack.ValuesFor(o.Revision.Target.Settings)))
		if o.Revision.Edition != stack.Edition() {
			err = t.bringTo(stack.Reads, &o)
		}
		if err == nil {
			o.Retaken, err = t.retake(ctx, stack, *o.Revision)
		}
	}
	if err == nil {
		o.Reproven, err = t.reprove(ctx, s, stack, o.Revision)
	}
	if head := cmp.Or(o.Revision, stack.Desired); err == nil && head != nil && (stack.Asking || stack.Pin != nil) {
		o.Replies, err = t.reply(ctx, state, head.Commit)
	}
	return o, err
}

// retake answers [lifecycle.Stack.ToRetake].
func (t *retaker) retake(ctx context.Context, stack lifecycle.Stack, head lifecycle.Revision) (map[string]string, error) {
	// A stack that uses nothing has nothing to compare, and is spared the fetching.
	if !stack.Outdated() || (stack.Editions == 0 && len(head.Derived) == 0 && len(stack.Rechecks) == 0) {
		return nil, nil //nolint:nilnil // An empty map.
	}
	retaken := map[string]string{}
	for _, commit := range stack.ToRetake() {
		uses, err := t.usesAt(ctx, commit, head.Target.Settings, stack.Paths(), nil)
		if err != nil {
			return nil, err
		}
		retaken[commit] = uses
	}
	return retaken, nil
}

// usesAt returns an entry's Uses at a commit. The manifests of the projects in dirs are read
// with its own, since a tree allows too few requests for each stack to make its own.
func (t *retaker) usesAt(ctx context.Context, commit string, s config.Stack, learned []selection.Path, dirs []string) (string, error) {
	tree, err := t.oldTree(ctx, commit)
	if err != nil || t.gone[commit] {
		return lifecycle.Unknown, err
	}
	if !t.prepared[commit] {
		dirs = slices.Concat(dirs, t.outdated[commit])
	}
	if err := t.Snapshot.Prepare(tree, dirs); err != nil {
		return "", err
	}
	t.prepared[commit] = true
	uses, err := t.Snapshot.Uses(tree, s, learned)
	if selection.IsFault(err) {
		return lifecycle.Unknown, nil
	}
	return uses, err
}

// oldTree fetches a commit that need not be a head, or notes that it is gone. Servers do
// not tell that apart from their own trouble, so it has to fail twice, with an answer between.
func (t *retaker) oldTree(ctx context.Context, commit string) (*selection.Tree, error) {
	i := slices.Index(t.old, commit)
	switch {
	case t.gone[commit], i < 0 && t.Snapshot.Fetched(commit) != nil:
		return t.Snapshot.Fetched(commit), nil
	case i >= 0:
		t.old = append(slices.Delete(t.old, i, i+1), commit)
		return t.Snapshot.Fetched(commit), nil
	case len(t.old) == maxOldTrees:
		t.Snapshot.Forget(t.old[0])
		delete(t.prepared, t.old[0])
		t.old = t.old[1:]
	}
	// Few of these are held at once, so they do not count towards the heads' limit.
	ctx = gitrepo.ForOneReading(ctx)
	tree, err := t.Snapshot.Tree(ctx, commit)
	if err != nil {
		if pingErr := t.Snapshot.Ping(ctx); pingErr != nil {
			return nil, errors.Join(err, pingErr)
		}
		tree, err = t.Snapshot.Tree(ctx, commit)
	}
	if err == nil {
		t.old = append(t.old, commit)
	} else {
		slog.WarnContext(ctx, "an earlier commit cannot be fetched, so its files count as changed", "commit", commit, "error", err)
		t.gone[commit] = true
	}
	return tree, ctx.Err()
}

// reprove finds out whether the proofs of a stack's earlier editions give the stacks that
// are promoted from it what they need. head is what it is about to hear of, if anything.
func (t *retaker) reprove(ctx context.Context, s stackUpdate, stack lifecycle.Stack, head *lifecycle.Revision) (map[string][]string, error) {
	reproven := map[string][]string{}
	for _, promoted := range s.promoted {
		needs := promoted.Needs
		code, edition := lifecycle.ParseProof(needs)
		// If the stack has learned more since needs was worked out, another reading follows.
		if slices.Contains(stack.Proven, needs) || max(edition, 1) != stack.Edition() {
			continue
		}
		var lost []string
		for _, proof := range stack.Proven {
			switch provenCode, provenEdition := lifecycle.ParseProof(proof); {
			case provenCode != code || provenEdition == stack.Edition():
			case provenEdition == 0 || provenEdition < stack.Oldest:
				lost = append(lost, proof)
			default:
				// The run that proved it read no more than its edition has.
				uses, err := t.Snapshot.Uses(t.Snapshot.Fetched(promoted.Commit), *s.entry, stack.PathsOf(provenEdition))
				if err != nil {
					return nil, err
				}
				if lifecycle.Proof(code, provenEdition, uses) == proof {
					reproven[proof] = append(reproven[proof], needs, proof)
				}
			}
		}
		// A head that is deployed is proven as the stack hears of it, or run if its files differ.
		if len(lost) == 0 || (head != nil && head.Proof() == needs && deployedButForUses(stack, *head)) {
			continue
		}
		proofs, err := t.proveFromHistory(ctx, *s.entry, stack, code)
		if err != nil {
			return nil, err
		}
		for _, proof := range lost {
			reproven[proof] = proofs
		}
	}
	for proof, next := range reproven {
		reproven[proof] = slices.Compact(slices.Sorted(slices.Values(next)))
	}
	return reproven, nil
}

func deployedButForUses(stack lifecycle.Stack, head lifecycle.Revision) bool {
	if stack.Deployed == nil {
		return false
	}
	head.Fingerprint.Uses = stack.Deployed.Fingerprint.Uses
	return head.Fingerprint == stack.Deployed.Fingerprint
}

// proveFromHistory takes the proofs of some code again, at the commits that deployed it.
func (t *retaker) proveFromHistory(ctx context.Context, s config.Stack, stack lifecycle.Stack, code string) ([]string, error) {
	runs, err := t.Store.Runs(ctx, stack.Name, "", maxHistory)
	if err != nil {
		return nil, err
	}
	var proofs, commits []string
	for _, run := range runs {
		revision := run.Revision
		proves := run.Delivered() && run.Stack == stack.Name && revision.Code == code && len(revision.Target.Settings.Options.Targets) == 0
		if !proves || slices.Contains(commits, revision.Commit) || len(commits) == maxProvers {
			continue
		}
		uses, err := t.usesAt(ctx, revision.Commit, s, stack.Paths(), t.sources)
		if err != nil {
			return nil, err
		}
		proofs, commits = append(proofs, lifecycle.Proof(code, stack.Edition(), uses)), append(commits, revision.Commit)
	}
	if len(proofs) == 0 {
		// The code alone still counts for a promotion that is excused.
		proofs = append(proofs, lifecycle.Proof(code, stack.Edition(), lifecycle.Unknown))
	}
	return proofs, nil
}
