package pushes

import (
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/store"
)

// outcome returns what is kept for the deliveries that the reading serves.
func (r *reading) outcome(sources []config.Source, problems config.Problems) store.Outcome {
	o := store.Outcome{Problems: problems}
	if len(sources) > maxSources {
		return o
	}
	o.Followed, o.Tips = r.Snapshot.Followed(sources), map[string]string{}
	for _, at := range o.Followed {
		if head, exists := r.Snapshot.Tip(at); exists {
			o.Tips[at.Ref()] = head
		}
	}
	return o
}

// found returns what the stacks have made of the reading, or nil if it has brought nothing new.
func (r *reading) found(problems config.Problems) *store.Reading {
	slices.SortFunc(r.verdicts, func(a, b store.Verdict) int { return strings.Compare(a.Stack, b.Stack) })
	found := &store.Reading{ID: store.ReadingID(r.number), Verdicts: r.verdicts, Problems: problems}
	brought := map[string]bool{"": true}
	bring := func(commit string) {
		if brought[commit] || config.IsArtifactID(commit) {
			return
		}
		head := store.Head{Commit: commit}
		if tree := r.Snapshot.Fetched(commit); tree != nil {
			head.CommitInfo = lifecycle.CommitInfo{Subject: lifecycle.Clip(tree.Subject, 200), Author: lifecycle.Clip(tree.Author, 100)}
		}
		brought[commit], found.Heads = true, append(found.Heads, head)
	}
	if head, _ := r.Snapshot.Default(); head.Commit != r.before.Head {
		bring(head.Commit)
	}
	for _, v := range r.verdicts {
		if v.Decided() {
			bring(v.Via)
			bring(v.Commit)
		}
	}
	if len(found.Heads) == 0 && !slices.ContainsFunc(r.verdicts, store.Verdict.Decided) {
		return nil
	}
	return found
}
