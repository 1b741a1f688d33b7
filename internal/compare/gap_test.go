package compare

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// deployedAt returns a stack that has what it follows.
func deployedAt(name, commit, code string) lifecycle.Stack {
	stack := lifecycle.Stack{Name: name, Repository: "a/b", Settings: config.Stack{Inputs: map[string]string{"image": ".*"}}}
	head := selection.Head{Commit: commit, At: config.Source{Branch: "main"}, OnDefaultBranch: true}
	stack.Desired = &lifecycle.Revision{Head: head, Code: code, Fingerprint: selection.Fingerprint{Files: name + code}}
	stack.Deployed = &lifecycle.Outcome{Commit: commit, Fingerprint: stack.Desired.Fingerprint}
	return stack
}

func TestWhatCanBeSaidWithoutGit(t *testing.T) {
	artifact := func(digit string) string { return "oci://example.com/web@sha256:" + strings.Repeat(digit, 64) }
	staging := deployedAt("web/staging", "c2", "new")
	elsewhere := deployedAt("web/prod", "c1", "old")
	elsewhere.Repository = "x/y"
	for want, prod := range map[string]lifecycle.Stack{
		"web/prod is level with web/staging":                              deployedAt("web/prod", artifact("1"), "new"),
		"they cannot be listed: an artifact has no commits to list":       deployedAt("web/prod", artifact("2"), "old"),
		"they cannot be listed: the stacks are in different repositories": elsewhere,
		"they cannot be listed: web/prod is not deployed":                 {Name: "web/prod"},
		"web/prod is being compared with web/staging":                     deployedAt("web/prod", "c1", "old"),
	} {
		require.Equal(t, want, Between(staging, prod).Sentence(prod.Name))
	}

	prod := deployedAt("web/prod", "c2", "new")
	staging.Deployed.Values, prod.Deployed.Values = map[string]string{"image": "v2", "own": "x"}, map[string]string{"image": "v1"}
	require.Equal(t, "behind web/staging by image=v2", Standing(prod, staging, selection.Head{}).String())
	prod.Desired.Values, prod.Desired.Fingerprint.Config = map[string]string{"image": "v3"}, "new"
	require.Equal(t, "behind branch main by new settings, image=v3", Standing(prod, lifecycle.Stack{}, selection.Head{}).String())
}

func TestAnAnswerHoldsOnlyWhileTheSameFilesCount(t *testing.T) {
	staging, prod := deployedAt("web/staging", "c2", "new"), deployedAt("web/prod", "c1", "old")
	key := Between(staging, prod).Question.Key
	prod.Desired.Target.Settings.Timeout++
	require.Equal(t, key, Between(staging, prod).Question.Key)
	prod.Desired.Target.Settings.Watch = []string{"lib"}
	require.NotEqual(t, key, Between(staging, prod).Question.Key)
}
