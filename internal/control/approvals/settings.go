package approvals

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/control/source"
	"github.com/stackrun/stackrun/internal/selection"
)

// settingsChanges returns the commits that have changed stackrun.yaml since it last gave the
// stack the settings that are deployed. It is for a run whose own commit, code, is not where
// its settings come from.
func (in *inquiry) settingsChanges(ctx context.Context, code string) (*span, error) {
	head, _ := in.snapshot.Default()
	s, err := in.fetch(ctx, head.Commit, nil, deepest)
	if err != nil {
		return nil, err
	}
	var bases []string
	if in.stack.Deployed != nil {
		if bases, err = in.lastAsDeployed(ctx, s, code); err != nil {
			return nil, err
		}
	}
	s = newSpan(s.history, head.Commit, bases)
	return s, s.sift(bases, selection.Sight{}, isSettings)
}

// lastAsDeployed returns the newest commit of a branch that has the deployed settings, if any has.
// Dates would not do: a commit can reach the branch long after it was made.
func (in *inquiry) lastAsDeployed(ctx context.Context, s *span, code string) ([]string, error) {
	deployed, err := in.Store.Run(ctx, in.stack.Deployed.Run)
	if err != nil {
		return nil, err
	}
	for i, versions := 0, 0; i < len(s.line) && versions <= maxCommits; i++ {
		if i > 0 {
			files, err := s.history.Changed(s.line[i-1].ID)
			if err != nil {
				return nil, err
			} else if !slices.ContainsFunc(slices.Collect(maps.Keys(files)), isSettings) {
				continue
			}
		}
		versions++
		if has, err := in.hasSettings(ctx, s.line[i].ID, code, deployed.Revision.Target.Settings); has || err != nil {
			return []string{s.line[i].ID}, err
		}
	}
	return nil, nil
}

// hasSettings reports whether a commit's stackrun.yaml lists a stack that would deploy some code as an entry does.
func (in *inquiry) hasSettings(ctx context.Context, commit, code string, entry config.Stack) (bool, error) {
	tree, err := in.snapshot.Tree(ctx, commit)
	if err != nil {
		return false, err
	}
	if commit != code {
		defer in.snapshot.Forget(commit)
	}
	settings, err := selection.ReadSettings(tree)
	if _, invalid := errors.AsType[config.Problems](err); invalid {
		return false, nil
	}
	i := slices.IndexFunc(settings.Stacks, func(s config.Stack) bool { return s.Dir == entry.Dir && s.Stack == entry.Stack && s.Name == entry.Name })
	if err != nil || i < 0 {
		return false, err
	}
	if tree, err = in.snapshot.Tree(ctx, code); err != nil {
		return false, err
	}
	var prints [2]selection.Fingerprint
	for side, s := range []config.Stack{settings.Stacks[i], entry} {
		revision, err := source.Revise(tree, s, in.run.Revision.Head, nil)
		if selection.IsFault(err) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		prints[side] = revision.Fingerprint
	}
	return prints[0] == prints[1], nil
}
