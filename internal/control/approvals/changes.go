package approvals

import (
	"context"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/gitrepo"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// deepest is how many commits back stackrun looks for authors.
const deepest = 10 * source.Depth

// span is the commits that a head has and a stack's deployed commit has not.
type span struct {
	history *selection.History
	head    string
	// commits are all of them, and line those on the branch itself. Both have the newest first.
	commits, line []selection.Commit
	// whole is false if the history that was fetched ends before they do.
	whole bool
	// files holds, for each commit that changes the stack, the stack's files that it changes.
	files map[string]map[string]string
	// watches says whether a file is the stack's.
	watches func(string) bool
}

func (s *span) matters(commit selection.Commit) bool {
	_, changes := s.files[commit.ID]
	return changes
}

func (s *span) onLine(commit selection.Commit) int {
	return slices.IndexFunc(s.line, func(c selection.Commit) bool { return c.ID == commit.ID })
}

func isSettings(file string) bool { return slices.Contains(config.FileNames, file) }

// changesSettings reports whether the run deploys something else of stackrun.yaml than its stack has.
func (in *inquiry) changesSettings() bool {
	if in.stack.Deployed == nil || in.run.Purpose == lifecycle.Removal {
		return true
	}
	was, is := in.stack.Deployed.Fingerprint, in.run.Revision.Fingerprint
	return was.Config != is.Config || was.Env != is.Env || was.Place != is.Place
}

// changes returns the commits that the run brings to its stack. With all, it looks further back for them.
func (in *inquiry) changes(ctx context.Context, all bool) (*span, error) {
	revision := in.run.Revision
	head := revision.Commit
	tree, err := in.snapshot.Tree(ctx, head)
	// A force push may have removed the commit, and left one with the same files.
	for _, substitute := range in.stack.Substitutes(in.run) {
		if err != nil {
			head = substitute.Commit
			tree, err = in.snapshot.Tree(ctx, head)
		}
	}
	if err != nil {
		return nil, err
	}
	sight := selection.Sight{Target: revision.Target, Uses: selection.Uses{Derived: revision.Derived, Learned: in.stack.Paths()}}
	watches, err := tree.Watches(sight.Target, sight.Uses)
	if err != nil {
		return nil, err
	}
	bases := in.stack.DeployedCommits(in.run)
	s, err := in.fetch(ctx, head, bases, source.Depth)
	if err == nil && all && !s.whole {
		s, err = in.fetch(ctx, head, bases, deepest)
	}
	if err != nil {
		return nil, err
	}
	s.watches = watches
	withSettings := revision.OnDefaultBranch && in.changesSettings()
	return s, s.sift(bases, sight, func(file string) bool { return watches(file) || (withSettings && isSettings(file)) })
}

func (in *inquiry) fetch(ctx context.Context, head string, bases []string, depth int) (*span, error) {
	var failure error
	// A base that a force push has removed cannot be fetched. The first is the oldest.
	for i := range len(bases) + 1 {
		history, err := in.Git.History(gitrepo.ForOneReading(ctx), in.remote, append([]string{head}, bases[i:]...), depth)
		if failure = err; err == nil {
			return newSpan(history, head, bases), nil
		}
	}
	return nil, failure
}

func newSpan(history *selection.History, head string, bases []string) *span {
	s := &span{history: history, head: head, files: map[string]map[string]string{}}
	s.commits, s.whole = history.Only(head, bases...)
	within := map[string]bool{}
	for _, commit := range s.commits {
		within[commit.ID] = true
	}
	for id := head; within[id]; {
		commit := history.Commits[id]
		s.line, id = append(s.line, commit), ""
		if len(commit.Parents) > 0 {
			id = commit.Parents[0]
		}
	}
	return s
}

// sift notes which commits change some files, or the names in a listed folder. A merge is compared with its first parent.
func (s *span) sift(bases []string, sight selection.Sight, wanted func(string) bool) error {
	for _, commit := range s.commits {
		if len(commit.Parents) > 0 && s.history.Commits[commit.Parents[0]].ID == "" {
			continue
		}
		files, err := s.history.Changed(commit.ID)
		if err != nil {
			return err
		}
		relisting, err := s.history.Relisting(commit, files, sight)
		if err != nil {
			return err
		}
		maps.DeleteFunc(files, func(file, _ string) bool { return !wanted(file) && !relisting[file] })
		// One that has what is deployed on its other side can drop that without showing a change.
		hides := len(commit.Parents) > 1 && s.onLine(commit) >= 0 && slices.ContainsFunc(bases, func(base string) bool {
			return !s.history.Leads(base, commit.Parents[0]) && s.history.Leads(base, commit.ID)
		})
		if len(files) > 0 || hides {
			s.files[commit.ID] = files
		}
	}
	return nil
}
