package control

import (
	"fmt"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// headOf returns the commit that an entry follows. stack is the known stack that it stands
// for, if any. One that is at a prerelease stays there until a higher tag comes, since
// passing its tag over would be a step back.
func (r *reading) headOf(s config.Stack, stack *lifecycle.Stack) (selection.Head, bool) {
	head, exists := r.refs.Head(s.Source)
	if stack == nil || s.Source.Tag == "" || stack.Settings.Source != s.Source {
		return head, exists
	}
	tag := stack.HighestTag
	if commit := r.refs.Tags[tag]; commit != "" && (!exists || selection.CompareTags(tag, head.At.Tag) > 0) {
		return selection.Head{Commit: commit, At: config.Source{Tag: tag}}, true
	}
	return head, exists
}

// passedOver says which tags match a source and are not deployed, though they are not
// lower than the one that is.
func (r *reading) passedOver(source config.Source, head selection.Head) string {
	prereleases, unnumbered := r.refs.PassedOver(source, head.At.Tag)
	name := func(tags []string) string {
		if len(tags) == 1 {
			return "Tag " + lifecycle.Clip(tags[0], 100)
		}
		return fmt.Sprintf("Tag %s, like %d more,", lifecycle.Clip(tags[0], 100), len(tags)-1)
	}
	var text string
	if len(prereleases) > 0 {
		text = fmt.Sprintf("%s is passed over, because it is a prerelease. A pattern that spells out the hyphen, such as %q, follows prereleases too.",
			name(prereleases), lifecycle.Clip(source.Tag, 100)+"{,-*}")
	}
	if len(prereleases) > 0 && len(unnumbered) > 0 {
		text += " "
	}
	if len(unnumbered) > 0 {
		text += name(unnumbered) + " is passed over, because it has no version number."
	}
	return text
}
