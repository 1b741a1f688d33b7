package lifecycle

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// listLimit is how long a run waits for its unpromoted commits to be listed. It is an
	// emergency or a hotfix, so it then goes on with the warning alone.
	listLimit = time.Minute
	// MaxListed bounds that list.
	MaxListed = 30
)

// Unpromoted is what a run carries that has not succeeded on the stack in promoteFrom.
type Unpromoted struct {
	From   string            `json:"from" doc:"The stack in promoteFrom."`
	Code   bool              `json:"code,omitempty" doc:"True if the code has not succeeded there."`
	Values map[string]string `json:"values,omitempty" doc:"The inputs that it changes to values which have not."`
	Listing
	// Asked is when the commits were asked for. It is zero once the run has been announced.
	Asked time.Time `json:"asked,omitzero" required:"false" doc:"Set while the commits are being listed."`
}

// Listing is a reading's list of unpromoted commits.
type Listing struct {
	Commits []ListedCommit `json:"commits,omitempty" doc:"Those that change the stack's code, newest first."`
	More    bool           `json:"more,omitempty" doc:"True if there may be older ones."`
	Error   string         `json:"error,omitempty" doc:"Why they could not be listed."`
}

// ListedCommit is one commit of a [Listing].
type ListedCommit struct {
	Commit string `json:"commit"`
	CommitInfo
}

// String sums it up in words that can follow "and".
func (u Unpromoted) String() string {
	var what []string
	switch n := len(u.Commits); {
	case u.More && n > 0:
		what = append(what, "at least "+Count(n, "commit"))
	case n > 0:
		what = append(what, Count(n, "commit"))
	case u.Code:
		what = append(what, "code")
	}
	if len(u.Values) > 0 {
		what = append(what, SpellValues(u.Values))
	}
	return fmt.Sprintf("it carries %s that %s has not deployed", joinWords(what), u.From)
}

// details is the summary with a line for each commit.
func (u Unpromoted) details() string {
	lines := []string{u.String()}
	for _, c := range u.Commits {
		lines = append(lines, fmt.Sprintf("%s %s (%s)", Short(c.Commit), c.Subject, c.Author))
	}
	if u.Error != "" {
		lines = append(lines, "the commits could not be listed: "+u.Error)
	}
	return strings.Join(lines, "\n")
}

// unpromotedGate sees to it that a run which gets around promotion has said what it carries
// before it plans. It is asked before the gates that can hold a run for long.
func unpromotedGate(s *State, r *Run) *Wait {
	if r.heeds(GatePromotion) {
		return nil
	}
	if r.Unpromoted == nil {
		r.Unpromoted = s.unpromoted(r)
	}
	u := r.Unpromoted
	if u == nil || u.Asked.IsZero() {
		return nil
	}
	if u.Code {
		if limit := u.Asked.Add(listLimit); s.Env.Now.Before(limit) {
			return &Wait{Gate: GateUnpromoted, Reason: "stackrun is listing the commits that " + u.From + " has not deployed", Until: limit}
		}
		u.Error = "the repository could not be read in time"
	}
	s.announceUnpromoted(r)
	return nil
}

// unpromoted returns what promotion would hold a run for, or nil.
func (s *State) unpromoted(r *Run) *Unpromoted {
	p := s.promotionOf(r.Revision, r.ID)
	if p == nil {
		return nil
	}
	u := &Unpromoted{From: p.from, Code: !p.codeTested(), Values: map[string]string{}, Asked: s.Env.Now}
	deployed := s.Stack.Deployed
	for _, key := range p.untestedInputs() {
		if deployed == nil || deployed.Values[key] != r.Revision.Values[key] {
			u.Values[key] = r.Revision.Values[key]
		}
	}
	if !u.Code && len(u.Values) == 0 {
		return nil
	}
	return u
}

func (s *State) announceUnpromoted(r *Run) {
	u := r.Unpromoted
	u.Asked = time.Time{}
	s.record(r, "%s", u)
	s.audit(r.By, "unpromoted", r, "%s", strings.ReplaceAll(u.details(), "\n", "; "))
	s.announce(r, TopicUnpromoted, u.details())
}

// promotedCommits returns the commits whose ancestors are not news to the stack: the one
// that it is deployed with, and the one that its source is.
func (s *State) promotedCommits(from string) (commits []string) {
	for _, deployed := range []*Outcome{s.Stack.Deployed, s.peer(from).Deployed} {
		if deployed != nil {
			commits = append(commits, deployed.Commit)
		}
	}
	return slices.Compact(commits)
}
