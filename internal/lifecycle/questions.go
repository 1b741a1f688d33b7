package lifecycle

import (
	"time"

	"github.com/stackrun/stackrun/internal/selection"
)

// Questions are what a stack wants to know of Git besides its head. Nothing here can read
// Git, so the next reading brings the [Replies] with its observation.
type Questions struct {
	// Hotfixes are the runs whose Rev has to be found.
	Hotfixes []*Run
	Listings []ListingRequest
	// Fix is to be looked for in the stack's head, unless that is Checked.
	Fix     *selection.Fix
	Checked string
}

// ListingRequest asks for the commits of a run that lead to none of Promoted.
type ListingRequest struct {
	Run      *Run
	Promoted []string
}

// Replies answer [Questions]. The maps go by the IDs of runs.
type Replies struct {
	Hotfixes map[string]Resolution
	Listings map[string]Listing
	// Fix has only its Fix, Head and Contained.
	Fix *Resolution
}

// Resolution is what a reading has found of a hotfix.
type Resolution struct {
	// Revision is nil if the hotfix cannot run, and Error then says why.
	Revision *Revision
	Error    string
	// Contained is true if Head, the stack's, has the Fix.
	Fix       selection.Fix
	Head      string
	Contained bool
}

// Questions returns the stack's.
func (s *State) Questions() (q Questions) {
	for _, r := range s.open() {
		if r.unresolved() {
			q.Hotfixes = append(q.Hotfixes, r)
		} else if r.asksGit() {
			q.Listings = append(q.Listings, ListingRequest{r, s.promotedCommits(r.Unpromoted.From)})
		}
	}
	if pin := s.Stack.Pin; pin != nil && pin.Hotfix != nil && pin.Hotfix.Stays == "" && pin.Hotfix.Fix.Commit != "" {
		q.Fix, q.Checked = &pin.Hotfix.Fix, pin.Hotfix.Checked
	}
	return q
}

// hear takes the replies to the questions that are still open.
func (s *State) hear(replies Replies) {
	if pin, found := s.Stack.Pin, replies.Fix; found != nil && pin != nil && pin.Hotfix != nil && pin.Hotfix.Fix.Commit == found.Fix.Commit {
		pin.Hotfix.Checked, pin.Hotfix.Contained, pin.Hotfix.AskAgain = found.Head, found.Contained, time.Time{}
	}
	for _, r := range s.open() {
		if found, answered := replies.Hotfixes[r.ID]; answered && r.unresolved() {
			s.resolve(r, found)
		}
		if listing, answered := replies.Listings[r.ID]; answered && r.Unpromoted != nil && !r.Unpromoted.Asked.IsZero() {
			r.Unpromoted.Listing = listing
			s.announceUnpromoted(r)
		}
	}
}
