package pulls

import (
	"context"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
	"github.com/stackrun/stackrun/internal/standin"
)

// maxReveals bounds a record. The secrets beyond it get stand-ins.
const maxReveals = 100

// addReveals notes which ciphertexts stand under the config keys whose real values a
// profile lets previews have. It reads them where the request has no say: on the branch
// that is to take it, or on the one that the stack follows.
func (p *pullPlanner) addReveals(ctx context.Context, known []lifecycle.Stack) error {
	for _, stack := range known {
		revision := p.revisions[lifecycle.RecordID{Stack: stack.Name, Repository: p.Repository.Name, Pull: p.known.Key}.String()]
		if revision == nil || revision.Merge.Way != config.Previewed {
			continue
		}
		profile := p.Installation.Profiles[revision.Target.Settings.Profile]
		if len(profile.PreviewConfig) == 0 {
			continue
		}
		tree, err := p.Snapshot.Tree(ctx, revision.Merge.Base)
		if err != nil {
			return err
		}
		project, err := selection.Locate(tree, stack.Settings.Dir)
		if selection.IsFault(err) {
			continue
		} else if err != nil {
			return err
		}
		data, _, err := tree.Content(tree.ConfigFile(project, stack.Settings.ShortName()))
		if err != nil {
			return err
		}
		for _, value := range config.ReadEncrypted(data).Values {
			if profile.Reveals(project.Name, value.Key) && len(revision.Merge.Reveals) < maxReveals {
				revision.Merge.Reveals = append(revision.Merge.Reveals, standin.Hash(value.Ciphertext))
			}
		}
	}
	return nil
}
