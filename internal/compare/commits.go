package compare

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/selection"
)

// maxListed bounds the commits that are named on each side.
const maxListed = 100

// Question asks which commits lie between the one that a stack has and another.
type Question struct {
	// Key covers the rest and the files that count, so an answer stays true under it.
	Key        string `json:"key"`
	Repository string `json:"repository"`
	Stack      string `json:"stack"`
	Has        string `json:"has"`
	// Other is the stack that has Wants, or "" if a branch or a tag has it.
	Other string `json:"other,omitempty"`
	Wants string `json:"wants"`
}

// Answer is what Git says to a [Question].
type Answer struct {
	// Differs is true if a file that counts differs, even if no commit can be named for that.
	Differs bool    `json:"differs,omitempty"`
	Behind  Commits `json:"behind,omitzero"`
	Ahead   Commits `json:"ahead,omitzero"`
	Error   string  `json:"error,omitempty"`
}

func newQuestion(stack lifecycle.Stack, other *lifecycle.Stack, wants string) *Question {
	q := &Question{Repository: stack.Repository, Stack: stack.Name, Has: stack.Deployed.Commit, Wants: wants}
	scopes := []scope{scopeOf(stack)}
	if other != nil {
		q.Other, scopes = other.Name, append(scopes, scopeOf(*other))
	}
	h := sha256.New()
	_ = json.NewEncoder(h).Encode(q)
	_ = json.NewEncoder(h).Encode(scopes)
	q.Key = hex.EncodeToString(h.Sum(nil)[:16])
	return q
}

// scope is what decides which files are a stack's.
type scope struct {
	Target selection.Target
	Uses   selection.Uses
}

func scopeOf(stack lifecycle.Stack) (s scope) {
	if stack.Desired != nil {
		t := stack.Desired.Target
		s.Target = selection.Target{Dir: t.Dir, ConfigDir: t.ConfigDir, ProgramDir: t.ProgramDir}
		s.Target.Settings.Stack, s.Target.Settings.Watch, s.Target.Settings.Ignore = t.Settings.Stack, t.Settings.Watch, t.Settings.Ignore
		s.Uses = selection.Uses{Derived: stack.Desired.Derived, Learned: stack.Paths()}
	}
	return s
}

// Answer finds the commits in a history that has both of the question's. Only those count which
// change a file that the side without them watches, and in which the two sides still differ. other is
// the zero value if the question names none. whole is false if a longer history could show more.
func (q Question) Answer(history *selection.History, stack, other lifecycle.Stack) (a Answer, whole bool, err error) {
	if q.Other == "" {
		other = stack
	}
	lacks := func(lacking lifecycle.Stack, base, head string) (selection.Lack, error) {
		s := scopeOf(lacking)
		return history.Lacking(base, head, selection.Sight{Target: s.Target, Uses: s.Uses, OwnConfig: q.Other == ""})
	}
	behind, err := lacks(stack, q.Has, q.Wants)
	if err != nil {
		return a, false, err
	}
	ahead, err := lacks(other, q.Wants, q.Has)
	a = Answer{Differs: behind.Differs || ahead.Differs, Behind: listed(behind), Ahead: listed(ahead)}
	return a, (!behind.Short || behind.Cut) && (!ahead.Short || ahead.Cut), err
}

func listed(lack selection.Lack) Commits {
	c := Commits{Count: len(lack.Commits), More: lack.Short || lack.Cut}
	for _, commit := range lack.Commits[:min(c.Count, maxListed)] {
		info := lifecycle.CommitInfo{Subject: lifecycle.Clip(commit.Subject, 200), Author: lifecycle.Clip(commit.Author, 100)}
		c.Newest = append(c.Newest, lifecycle.ListedCommit{Commit: commit.ID, CommitInfo: info})
	}
	return c
}
