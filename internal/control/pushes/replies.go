package pushes

import (
	"context"
	"log/slog"

	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// reply answers a stack's questions. head is the commit that the stack follows. A failure of Git
// goes into its answer, since one person's hotfix must not hold up the repository's reading.
func (t *retaker) reply(ctx context.Context, state *lifecycle.State, head string) (lifecycle.Replies, error) {
	questions := state.Questions()
	replies := lifecycle.Replies{Hotfixes: map[string]lifecycle.Resolution{}, Listings: map[string]lifecycle.Listing{}}
	if len(questions.Hotfixes) > 0 {
		record, err := t.Store.Repository(ctx, t.Repository.Name)
		if err != nil {
			return replies, err
		}
		// If a stack has asked for a reading since this one listed the refs, they may be from
		// before the push of its hotfix. The reading that it asked for answers it.
		if record.Recheck > t.before.Requested {
			questions.Hotfixes = nil
		}
	}
	for _, run := range questions.Hotfixes {
		found, err := t.findHotfix(ctx, state.Stack, run, head)
		if err != nil {
			found = lifecycle.Resolution{Error: err.Error()}
		}
		replies.Hotfixes[run.ID] = found
	}
	for _, request := range questions.Listings {
		listing, err := t.list(ctx, state.Stack, request)
		if err != nil {
			listing = lifecycle.Listing{Error: lifecycle.Clip(err.Error(), 300)}
		}
		replies.Listings[request.Run.ID] = listing
	}
	if questions.Fix != nil && questions.Checked != head {
		found, err := t.lookFor(ctx, *questions.Fix, head)
		if err == nil {
			replies.Fix = &found
		} else {
			slog.WarnContext(ctx, "looking for a hotfix on its stack's branch", "error", err)
		}
	}
	return replies, nil
}

// findHotfix works out the revision of a hotfix, under the settings that its run has.
func (t *retaker) findHotfix(ctx context.Context, stack lifecycle.Stack, run *lifecycle.Run, head string) (found lifecycle.Resolution, err error) {
	at, err := t.Snapshot.Find(ctx, run.Rev, func(candidate selection.Head) error {
		_, err := t.Installation.Permit(lifecycle.Revision{Head: candidate, Target: run.Revision.Target}.Use(t.Repository.Name))
		return err
	})
	if err != nil {
		return found, err
	}
	tree, err := t.Snapshot.Tree(ctx, at.Commit)
	if err != nil {
		return found, err
	}
	revision, err := source.Revise(tree, run.Revision.Target.Settings, at, nil)
	if err == nil {
		revision, err = t.Snapshot.WithUses(tree, revision, stack.Paths())
	}
	if from := stack.Settings.PromoteFrom; err == nil && t.entries[from] != nil {
		revision.Needs, err = t.needs(tree, at, *t.entries[from], t.reads[from])
	}
	if err != nil {
		return found, err
	}
	revision.Edition = stack.Edition()
	history, err := t.Snapshot.History(ctx, at.Commit, head)
	if err != nil {
		return found, err
	}
	fix, err := selection.NewFix(history, at.Commit, tree, head)
	if err != nil {
		return found, err
	}
	found, err = t.compare(ctx, history, fix, head)
	found.Revision = &revision
	return found, err
}

// lookFor finds out whether a head contains a fix.
func (t *retaker) lookFor(ctx context.Context, fix selection.Fix, head string) (lifecycle.Resolution, error) {
	history, err := t.Snapshot.History(ctx, head)
	if err != nil {
		return lifecycle.Resolution{}, err
	}
	return t.compare(ctx, history, fix, head)
}

func (t *retaker) compare(ctx context.Context, history *selection.History, fix selection.Fix, head string) (lifecycle.Resolution, error) {
	tree, err := t.Snapshot.Tree(ctx, head)
	if err != nil {
		return lifecycle.Resolution{}, err
	}
	return lifecycle.Resolution{Fix: fix, Head: head, Contained: fix.In(history, head, tree)}, nil
}

// list returns the commits of a run that change its stack's code and have not been promoted.
func (t *retaker) list(ctx context.Context, stack lifecycle.Stack, request lifecycle.ListingRequest) (listing lifecycle.Listing, err error) {
	revision := request.Run.Revision
	history, err := t.Snapshot.History(ctx, append([]string{revision.Commit}, request.Promoted...)...)
	if err != nil {
		return listing, err
	}
	commits, whole := history.Only(revision.Commit, request.Promoted...)
	listing.More = !whole
	uses := selection.Uses{Derived: revision.Derived, Learned: stack.Paths()}
	for _, commit := range commits {
		files, known, err := history.Changes(commit)
		if err != nil {
			return listing, err
		}
		relisting, err := history.Relisting(commit, files, selection.Sight{Target: revision.Target, Uses: uses})
		if err != nil {
			return listing, err
		}
		matters := !known || len(relisting) > 0
		for file := range files {
			matters = matters || revision.Target.IsCode(file, uses)
		}
		if matters && len(listing.Commits) == lifecycle.MaxListed {
			listing.More = true
			break
		} else if matters {
			info := lifecycle.CommitInfo{Subject: lifecycle.Clip(commit.Subject, 200), Author: lifecycle.Clip(commit.Author, 100)}
			listing.Commits = append(listing.Commits, lifecycle.ListedCommit{Commit: commit.ID, CommitInfo: info})
		}
	}
	return listing, nil
}
