package source

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// Default returns the head of the default branch, or false if that has no commit.
func (s *Snapshot) Default() (selection.Head, bool) { return s.refs.Head(config.Source{}) }

// DefaultBranch returns the name of the default branch.
func (s *Snapshot) DefaultBranch() string { return s.refs.DefaultBranch }

// Branch returns the head of a branch, or false if there is no such branch.
func (s *Snapshot) Branch(name string) (selection.Head, bool) {
	return s.refs.Head(config.Source{Branch: name})
}

// Tip returns the commit of one branch or tag, or false if there is no such ref.
func (s *Snapshot) Tip(ref config.Source) (string, bool) {
	commit := cmp.Or(s.refs.Branches[ref.Branch], s.refs.Tags[ref.Tag])
	return commit, commit != ""
}

// Resolve returns the head that a source points to, or false if its branch or tag does not
// exist. stack is the one that follows it, or nil for a new one. A stack that is at a
// prerelease stays there until a higher tag comes, since passing its tag over would be a step back.
func (s *Snapshot) Resolve(source config.Source, stack *lifecycle.Stack) (selection.Head, bool) {
	head, exists := s.head(source)
	if stack == nil || source.Tag == "" || stack.Settings.Source != source {
		return head, exists
	}
	tag := stack.HighestTag
	if commit := s.refs.Tags[tag]; commit != "" && (!exists || selection.CompareTags(tag, head.At.Tag) > 0) {
		return selection.Head{Commit: commit, At: config.Source{Tag: tag}}, true
	}
	return head, exists
}

// Missing says why a source points nowhere, and what to push.
func (s *Snapshot) Missing(source config.Source) string {
	switch prereleases, _ := s.refs.PassedOver(source, ""); {
	case source.Artifact.Semver != "":
		return fmt.Sprintf("%s has no tag with a version in %s; push one to deploy", source.Artifact.URL, source.Artifact.Semver)
	case len(prereleases) > 0:
		return fmt.Sprintf("only prereleases match %s; push a release's tag to deploy", source.Tag)
	case source.Tag != "":
		return fmt.Sprintf("no tag with a version number matches %s; push one to deploy", source.Tag)
	default:
		return source.String() + " does not exist; push it to deploy"
	}
}

// PassedOver says which tags match a source and are not deployed, though they are not
// lower than the one that is.
func (s *Snapshot) PassedOver(source config.Source, head selection.Head) string {
	prereleases, unnumbered := s.refs.PassedOver(source, head.At.Tag)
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

// Follows reports whether a push to a branch moves a source.
func (s *Snapshot) Follows(source config.Source, branch string) bool {
	head, _ := s.head(source)
	return head.At.Branch == branch
}

// Followed returns the branches and tags that sources stand for, the default branch first.
func (s *Snapshot) Followed(sources []config.Source) (refs []config.Source) {
	for _, source := range append([]config.Source{{}}, sources...) {
		if head, _ := s.head(source); head.At != (config.Source{}) && head.At.Commit == "" && !slices.Contains(refs, head.At) {
			refs = append(refs, head.At)
		}
	}
	return refs
}

// Encode writes all that the refs say of the default branch and of some sources. While the
// text stays the same, resolving them again would give nothing new.
func (s *Snapshot) Encode(encoder *json.Encoder, sources []config.Source) {
	for _, source := range append([]config.Source{{}}, sources...) {
		head, _ := s.head(source)
		_ = encoder.Encode(head)
		// A tag that is passed over has to be explained, and a stack may be at one.
		tags := map[string]string{}
		for _, tag := range s.refs.Matching(source) {
			tags[tag] = s.refs.Tags[tag]
		}
		_ = encoder.Encode(tags)
	}
}

// OfRef returns the source that a ref's full name, such as a webhook's, stands for.
func OfRef(ref string) config.Source {
	if tag, isTag := strings.CutPrefix(ref, "refs/tags/"); isTag {
		return config.Source{Tag: tag}
	}
	return config.Source{Branch: strings.TrimPrefix(ref, "refs/heads/")}
}
