package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// GapState says what is known of a [Gap].
type GapState string

// The states of a gap.
const (
	// Level: no file that counts differs.
	Level GapState = "level"
	Apart GapState = "apart"
	// Counting: dispatch has yet to answer the gap's [Question].
	Counting GapState = "counting"
	// Unlisted: no commits can be listed, and the gap says why.
	Unlisted GapState = "unlisted"
)

// Gap is how far what a stack has deployed is from what another has, or from a branch or a tag.
type Gap struct {
	Against string   `json:"against" doc:"The other stack, or words such as \"branch main\"."`
	Stack   string   `json:"stack,omitempty" doc:"The other stack, if it is one."`
	State   GapState `json:"state" enum:"level,apart,counting,unlisted" doc:"While it is counting, ask again."`
	Why     string   `json:"why,omitempty" doc:"Why it is unlisted."`
	Behind  Commits  `json:"behind" doc:"What the stack lacks."`
	Ahead   Commits  `json:"ahead" doc:"What only the stack has."`
	Also    []string `json:"also,omitempty" doc:"What else it lacks, such as \"image=v2\" or \"new config\"."`
	// Question is set while the gap is counting.
	Question *Question `json:"-"`
}

// Commits are those that one side has and the other lacks.
type Commits struct {
	Count  int                      `json:"count"`
	More   bool                     `json:"more,omitempty" doc:"True if the history was too long to count them all."`
	Newest []lifecycle.ListedCommit `json:"newest,omitempty" doc:"Up to 100 of them, newest first."`
}

func (c Commits) String() string {
	if c.More {
		return "at least " + lifecycle.Count(c.Count, "commit")
	}
	return lifecycle.Count(c.Count, "commit")
}

// String sums the gap up in words that can follow "the stack is".
func (g Gap) String() string {
	var text string
	switch behind, ahead := g.Behind.Count > 0, g.Ahead.Count > 0; {
	case g.State == Counting:
		text = "being compared with " + g.Against
	case g.State == Level && len(g.Also) > 0:
		return fmt.Sprintf("behind %s by %s", g.Against, strings.Join(g.Also, ", "))
	case g.State == Level:
		text = "level with " + g.Against
	case behind && ahead:
		text = fmt.Sprintf("%s behind %s and %s ahead", g.Behind, g.Against, g.Ahead)
	case behind:
		text = fmt.Sprintf("%s behind %s", g.Behind, g.Against)
	case ahead:
		text = fmt.Sprintf("%s ahead of %s", g.Ahead, g.Against)
	case g.State == Apart:
		text = "on other code than " + g.Against
	default:
		text = "at another revision than " + g.Against
	}
	if len(g.Also) > 0 {
		text += ", and without " + strings.Join(g.Also, ", ")
	}
	return text
}

// Sentence is [Gap.String] with the stack's name, and with why there is no list.
func (g Gap) Sentence(stack string) string {
	if g.State != Unlisted {
		return stack + " is " + g.String()
	}
	text := "they cannot be listed: " + g.Why
	if len(g.Also) > 0 {
		text += fmt.Sprintf("; %s is without %s", stack, strings.Join(g.Also, ", "))
	}
	return text
}

// Take completes a gap with the answer to its question.
func (g *Gap) Take(a Answer) {
	g.State, g.Why, g.Behind, g.Ahead, g.Question = Level, a.Error, a.Behind, a.Ahead, nil
	if a.Error != "" {
		g.State = Unlisted
	} else if a.Differs {
		g.State = Apart
	}
}

const noHistory = "an artifact has no commits to list"

// Between returns how far a stack is behind another. It counts what would be promoted, which
// leaves out each stack's own config.
func Between(other, stack lifecycle.Stack) Gap {
	g := Gap{Against: other.Name, Stack: other.Name, State: Unlisted}
	for _, s := range []lifecycle.Stack{other, stack} {
		if s.Deployed == nil {
			g.Why = s.Name + " is not deployed"
			return g
		}
	}
	for _, key := range slices.Sorted(maps.Keys(stack.Settings.Inputs)) {
		if value := other.Deployed.Values[key]; value != "" && value != stack.Deployed.Values[key] {
			g.Also = append(g.Also, key+"="+value)
		}
	}
	has, wants := stack.Deployed.Commit, other.Deployed.Commit
	current := hasDesiredFiles(stack) && hasDesiredFiles(other)
	switch {
	case has == wants, current && stack.Desired.Commit == other.Desired.Commit, current && sameCode(*stack.Desired, *other.Desired):
		g.State = Level
	case config.IsArtifactID(has) || config.IsArtifactID(wants):
		g.Why = noHistory
	case stack.Repository != other.Repository:
		g.Why = "the stacks are in different repositories"
	default:
		g.State, g.Question = Counting, newQuestion(stack, &other, wants)
	}
	return g
}

// Standing returns how far a stack is behind what it should have next, or nil if it is not
// deployed or has nothing to follow. That is source, the stack that it is promoted from, unless that
// is the zero value; or else the branch, tag or artifact that it follows; or, once it has all of
// that, the head of the default branch.
func Standing(stack, source lifecycle.Stack, defaultHead selection.Head) *Gap {
	desired, deployed := stack.Desired, stack.Deployed
	switch {
	case deployed == nil || desired == nil || stack.Pull != "" || stack.Held(lifecycle.Removed):
		return nil
	case source.Deployed != nil:
		return new(Between(source, stack))
	case stack.Hold != nil:
		return heldStanding(stack, defaultHead)
	}
	g := &Gap{Against: desired.At.String(), State: Level}
	if desired.At.IsArtifact() {
		g.Against = lifecycle.Named(desired.Commit)
		if tag := desired.At.AnyTag(); tag != "" {
			g.Against = "tag " + tag
		}
	}
	// Files and inputs are named by themselves.
	settings := desired.Fingerprint
	settings.Files, settings.Uses, settings.Values = deployed.Fingerprint.Files, deployed.Fingerprint.Uses, deployed.Fingerprint.Values
	if settings != deployed.Fingerprint {
		g.Also = append(g.Also, "new settings")
	}
	for _, key := range slices.Sorted(maps.Keys(stack.Settings.Inputs)) {
		if value := desired.Values[key]; value != deployed.Values[key] {
			g.Also = append(g.Also, lifecycle.SpellValues(map[string]string{key: value}))
		}
	}
	artifact := config.IsArtifactID(deployed.Commit) || desired.At.IsArtifact()
	switch {
	case !hasDesiredFiles(stack) && artifact:
		g.State, g.Why = Unlisted, noHistory
	case !hasDesiredFiles(stack):
		g.State, g.Question = Counting, newQuestion(stack, nil, desired.Commit)
	case artifact || desired.OnDefaultBranch || len(g.Also) > 0 || defaultHead.Commit == "":
	case defaultHead.Commit == deployed.Commit || defaultHead.Commit == desired.Commit:
		g.Against = defaultHead.At.String()
	default:
		g.Against, g.State, g.Question = defaultHead.At.String(), Counting, newQuestion(stack, nil, defaultHead.Commit)
	}
	return g
}

// heldStanding is [Standing] for a stack to which Git gives nothing to deploy. What it desires is
// then only the last revision that was good.
func heldStanding(stack lifecycle.Stack, defaultHead selection.Head) *Gap {
	source, head := stack.Settings.Source, defaultHead
	if stack.Held(lifecycle.Broken) {
		head = selection.Head{Commit: stack.Decision.Commit, At: source}
		if source == stack.Desired.Target.Settings.Source && stack.Desired.At.Branch != "" {
			head.At = stack.Desired.At
		}
	}
	if head.Commit == "" || (source.IsArtifact() && stack.Held(lifecycle.NoRef)) {
		return nil
	}
	g := &Gap{Against: lifecycle.Named(head.Commit)}
	if head.At.Branch != "" {
		g.Against = head.At.String()
	}
	switch {
	case head.Commit == stack.Deployed.Commit:
		g.State = Level
	case config.IsArtifactID(head.Commit) || config.IsArtifactID(stack.Deployed.Commit):
		g.State, g.Why = Unlisted, noHistory
	default:
		g.State, g.Question = Counting, newQuestion(stack, nil, head.Commit)
	}
	return g
}

// hasDesiredFiles reports whether a stack is deployed with the files of the head that it follows.
func hasDesiredFiles(s lifecycle.Stack) bool {
	if s.Desired == nil {
		return false
	}
	has, wants := s.Deployed.Fingerprint, s.Desired.Fingerprint
	return s.Deployed.Commit == s.Desired.Commit || (has.Files == wants.Files && has.Uses == wants.Uses)
}

func sameCode(a, b lifecycle.Revision) bool {
	return a.Code != "" && a.Code == b.Code && a.Fingerprint.Uses == b.Fingerprint.Uses
}
