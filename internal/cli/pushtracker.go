package cli

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/selection"
)

const (
	// requestGrace is how long a commit that no stack follows is given to turn up in a pull request.
	requestGrace = 10 * time.Second
	// relistAfter is how long a listing of the remote is trusted.
	relistAfter = 5 * time.Second
)

// arrival is how a commit stands on its way to stackrun. With no field set, it has arrived.
type arrival struct {
	// awaited says what stackrun is yet to hear of.
	awaited string
	// overtaken is the later commit that stackrun reads in its place.
	overtaken string
	// ignored says why stackrun will never hear of it.
	ignored string
}

// pushTracker finds out whether stackrun is going to hear of a commit. Only Git can tell a
// late webhook from a push that never was, so it asks the remote what stackrun will find.
type pushTracker struct {
	// remote is empty if the checkout has none for the repository.
	remote        string
	began, listed time.Time
	// refs is nil if the remote has not answered.
	refs *remoteRefs
	// via is the ref on which the commit has been seen. Where that goes next, the checkout may not know.
	via config.Source
}

func (t *pushTracker) track(ctx context.Context, sha string, p protocol.Progress) (arrival, error) {
	heard := len(p.Statuses) > 0 || p.Repository.Head == sha || slices.ContainsFunc(p.Stacks, func(s protocol.Follower) bool { return s.Heard == sha })
	// One commit can come by several refs: as a request, then on a branch, then as a tag.
	behind := sourcesBehind(sha, p)
	if len(behind) == 0 {
		return arrival{}, nil
	}
	if t.listed.IsZero() {
		t.list(ctx)
	}
	found, err := t.locate(ctx, sha, p, behind, heard)
	if found.awaited != "" && time.Since(t.listed) > relistAfter {
		t.list(ctx)
		found, err = t.locate(ctx, sha, p, behind, heard)
	}
	if found.awaited != "" && p.Repository.Error != "" {
		found.awaited += "; it cannot read the repository: " + p.Repository.Error
	}
	return found, err
}

func (t *pushTracker) list(ctx context.Context) {
	if t.remote != "" {
		t.refs = cmp.Or(listRemote(ctx, t.remote), t.refs)
	}
	t.listed = time.Now()
}

// sourcesBehind returns the refs that stackrun follows and has not last seen at a commit.
func sourcesBehind(sha string, p protocol.Progress) (sources []config.Source) {
	if p.Repository.Head != sha {
		sources = append(sources, config.Source{})
	}
	for _, stack := range p.Stacks {
		if stack.Source.Ref() != "" && stack.Heard != sha && !slices.Contains(sources, stack.Source) {
			sources = append(sources, stack.Source)
		}
	}
	return sources
}

func (t *pushTracker) locate(ctx context.Context, sha string, p protocol.Progress, behind []config.Source, heard bool) (arrival, error) {
	waitFor := func(format string, args ...any) (arrival, error) {
		return arrival{awaited: "stackrun has yet to hear of " + commit(sha) + fmt.Sprintf(format, args...)}, nil
	}
	if t.refs == nil {
		switch {
		case heard:
			return arrival{}, nil
		case contains(ctx, p.Repository.Head, sha):
			return arrival{overtaken: p.Repository.Head}, nil
		case t.remote == "":
			return waitFor("; no remote of this checkout points to %s, so check that the commit was pushed", p.Repository.Name)
		default:
			return waitFor("; remote %s does not answer, so check that it was pushed", t.remote)
		}
	}
	refs := t.refs.Refs
	refs.DefaultBranch = cmp.Or(refs.DefaultBranch, p.Repository.DefaultBranch)
	for _, source := range behind {
		if head, _ := refs.Head(source); head.Commit == sha && !fallsBack(ctx, source, sha, p) {
			t.via = head.At
			return waitFor(" on %s; if the webhook is lost, the next poll finds it", head.At)
		}
	}
	if heard {
		return arrival{}, nil
	}
	holders := t.refs.holders(ctx, t.remote, sha)
	for _, source := range behind {
		head, ok := refs.Head(source)
		if ok && head.Commit != sha && source.Tag == "" && (head.At == t.via || slices.Contains(holders, head.At) || contains(ctx, head.Commit, sha)) {
			t.via = head.At
			return arrival{overtaken: head.Commit}, nil
		}
	}
	for _, number := range slices.Sorted(maps.Keys(t.refs.requests)) {
		if t.refs.requests[number] == sha {
			return waitFor(" in pull request %s; if that takes long, check the webhook with `stackrun doctor`", number)
		}
	}
	if len(holders) == 0 {
		return arrival{}, usage("commit %s has not been pushed: no branch or tag of %s (%s) has it. Push it, or `git fetch` if it was pushed from elsewhere",
			commit(sha), t.remote, p.Repository.Name)
	}
	if time.Since(t.began) < requestGrace || len(p.Pending) > 0 {
		return arrival{awaited: fmt.Sprintf("no stack follows %s, but a pull request may be on its way", holders[0])}, nil
	}
	return arrival{ignored: fmt.Sprintf("no stack follows %s, and the commit is the head of no pull request", holders[0])}, nil
}

// fallsBack reports whether a commit's tag is the highest only because a later one was
// deleted. Stacks pay no heed to that, so there is nothing to wait for.
func fallsBack(ctx context.Context, source config.Source, sha string, p protocol.Progress) bool {
	return source.Tag != "" && slices.ContainsFunc(p.Stacks, func(s protocol.Follower) bool {
		return s.Source == source && s.TagDeleted && contains(ctx, s.Heard, sha)
	})
}

// remoteRefs is what a remote has.
type remoteRefs struct {
	selection.Refs
	// requests holds the heads of pull requests, by number.
	requests map[string]string
}

var requestRef = regexp.MustCompile(`^refs/(?:pull|merge-requests)/(\d+)/head$`)

// listRemote asks a remote for its refs, and returns nil if it does not answer.
func listRemote(ctx context.Context, remote string) *remoteRefs {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	listing, ok := git(ctx, "ls-remote", "--symref", "--", remote)
	if !ok {
		return nil
	}
	refs := &remoteRefs{selection.Refs{Branches: map[string]string{}, Tags: map[string]string{}}, map[string]string{}}
	for line := range strings.Lines(listing) {
		target, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
		if branch, symbolic := strings.CutPrefix(target, "ref: refs/heads/"); symbolic && name == "HEAD" {
			refs.DefaultBranch = branch
		} else if !fullCommit.MatchString(target) {
			continue
		} else if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			refs.Branches[branch] = target
		} else if tag, ok := strings.CutPrefix(name, "refs/tags/"); ok {
			// An annotated tag's commit follows it, with this ending.
			refs.Tags[strings.TrimSuffix(tag, "^{}")] = target
		} else if match := requestRef.FindStringSubmatch(name); match != nil {
			refs.requests[match[1]] = target
		}
	}
	return refs
}

// holders returns the branches and tags of a remote that have a commit in their history.
func (r *remoteRefs) holders(ctx context.Context, remote, commit string) (found []config.Source) {
	// One question for all refs. It also finds a branch whose newest commit has not been fetched.
	listing, _ := git(ctx, "for-each-ref", "--contains", commit, "--format=%(objectname) %(*objectname) %(refname)")
	holding := map[string]bool{commit: true}
	for word := range strings.FieldsSeq(listing) {
		holding[word] = true
	}
	for _, branch := range slices.Sorted(maps.Keys(r.Branches)) {
		if holding[r.Branches[branch]] || holding["refs/remotes/"+remote+"/"+branch] {
			found = append(found, config.Source{Branch: branch})
		}
	}
	for _, tag := range slices.Sorted(maps.Keys(r.Tags)) {
		if holding[r.Tags[tag]] {
			found = append(found, config.Source{Tag: tag})
		}
	}
	return found
}
