package lifecycle

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/change"
)

// Limits that keep a run's record small.
const (
	maxDifferences = 30
	maxCarryNotes  = 10
)

// Premises are what a pull request's preview rests on besides its revision. Only a preview
// whose approvals may count after the merge has them.
type Premises struct {
	// Secrets are the versions of all that the stack names, whether or not the preview got them.
	Secrets map[string]string `json:"secrets,omitempty"`
	// State is the digest of the stack's real state, or "" if it had none.
	State string `json:"state,omitempty"`
}

// Reviews are the answers that people gave on the pull request behind a run.
type Reviews struct {
	Pull int
	All  []Review
}

// Review is one person's answer on a pull request.
type Review struct {
	By string
	// At is by the Git host's clock.
	At time.Time
	// Objects is true if they have asked for changes, or rejected it.
	Objects bool
	// Void says why it stands for no preview, in words that can follow "it". Otherwise Preview
	// is the one that they were shown, and Differences how the run's plan departs from that.
	Void        string
	Preview     *Run
	Differences []string
}

// Carry is what has come of a pull request's approvals after its merge.
type Carry struct {
	Pull     int      `json:"pull,omitempty" doc:"The number of the pull request."`
	Accepted []string `json:"accepted,omitempty" doc:"The people whose approvals count."`
	Notes    []string `json:"notes,omitempty" doc:"Why the others do not."`

	Preview     string   `json:"preview,omitempty" doc:"The approved preview from which the plan differs, if it does."`
	Differences []string `json:"differences,omitempty" doc:"How it differs."`
	More        int      `json:"more,omitempty" doc:"How many further differences are left out."`
}

// Name returns the pull request as a sentence names it.
func (c Carry) Name() string {
	if c.Pull == 0 {
		return "the pull request"
	}
	return fmt.Sprintf("pull request %d", c.Pull)
}

// Where returns the words that follow an approver's name if the approval is from the pull request.
func (c *Carry) Where(approver string) string {
	if c == nil || !slices.Contains(c.Accepted, approver) {
		return ""
	}
	return " on " + c.Name()
}

// Lines returns the differences, with a last line for those that are left out.
func (c Carry) Lines() []string {
	if c.More == 0 {
		return c.Differences
	}
	return append(slices.Clip(c.Differences), fmt.Sprintf("and %d more", c.More))
}

// shortfall says in brief why the approvals have not released the run, or returns "".
func (c *Carry) shortfall() string {
	switch {
	case c == nil:
		return ""
	case len(c.Differences) > 0:
		text := fmt.Sprintf("the plan differs from the one approved on %s: %s", c.Name(), strings.Join(c.Differences[:min(len(c.Differences), 3)], "; "))
		if rest := len(c.Differences) + c.More - 3; rest > 0 {
			text += fmt.Sprintf("; and %d more", rest)
		}
		return text
	case len(c.Notes) > 0:
		return fmt.Sprintf("on %s, %s", c.Name(), c.Notes[0])
	default:
		return ""
	}
}

// carries reports whether approvals on a pull request can count for a run's plan. A later
// plan of the same run is there because something has changed since the first.
func (s *State) carries(r *Run) bool {
	return r.Plans == 1 && r.Operation == Up && !r.Kind().Apart() && s.Stack.Settings.Approval.Carries(s.profile(r).Approval)
}

// NotePremises marks a claimed preview as one whose approvals may count after the merge.
func (s *State) NotePremises(attempt string, secrets map[string]string) {
	if r, a := s.current(attempt); a != nil {
		r.Premises = &Premises{Secrets: secrets}
	}
}

// RefuseReviewer says why an approval on a pull request by some login could never count, or returns nil.
func (s *State) RefuseReviewer(login string) error {
	next := &Run{Stack: s.Stack.Name, Repository: s.Stack.Repository, Gating: Gating{Approval: &Approval{}}}
	next.Revision.Target.Settings = s.Stack.Settings
	return s.panelOf(next).refuseApproval(next, Approver{Name: login, OnHost: true}.account())
}

// carry gives a plan the approvals that were given to the same plan on its pull request.
func (s *State) carry(r *Run, reviews Reviews) {
	c, p := &Carry{Pull: reviews.Pull}, s.panelOf(r)
	r.Approval.Carry = c
	note := func(format string, args ...any) {
		if len(c.Notes) < maxCarryNotes {
			c.Notes = append(c.Notes, Clip(fmt.Sprintf(format, args...), maxEventText))
		}
	}
	for _, review := range reviews.All {
		if review.Objects && p.refuseStranger(r, review.grant().account()) == nil {
			note("%s has objected, so no approval counts", review.By)
			return
		}
	}
	// The newest come first, so that the differences are from the latest preview that anyone approved.
	slices.SortStableFunc(reviews.All, func(a, b Review) int { return b.At.Compare(a.At) })
	var answered []Grant
	for _, review := range reviews.All {
		grant := review.grant()
		if review.Objects || p.has(r.Approval.Grants, grant.account()) || len(r.Approval.Grants) == maxGrants {
			continue
		}
		why := s.voids(r, p, review)
		switch {
		case why == "":
			c.Accepted = append(c.Accepted, grant.By)
			s.grant(r, grant, c.Where(grant.By)+", after preview "+review.Preview.ID)
		case !p.has(answered, grant.account()):
			note("the approval of %s does not count: %s", review.By, why)
		}
		answered = append(answered, grant)
		if n := len(review.Differences); n > 0 && c.Preview == "" && p.refuseApproval(r, grant.account()) == nil {
			c.Preview, c.Differences, c.More = review.Preview.ID, clipAll(review.Differences, maxDifferences, maxEventText), max(0, n-maxDifferences)
		}
	}
	if len(answered) == 0 {
		note("no approval stands")
	}
}

func (r Review) grant() Grant { return Grant{Request{Clip(r.By, 300), r.At}, true} }

// voids says why an approval on a pull request does not count for a run's plan, or returns "".
func (s *State) voids(r *Run, p panel, review Review) string {
	switch err := p.refuseApproval(r, review.grant().account()); {
	case err != nil:
		return err.Error()
	case review.Void != "":
		return "it " + review.Void
	case len(review.Differences) > 0:
		return "it was of preview " + review.Preview.ID + ", from which the plan differs"
	case !s.Env.Now.Before(review.Preview.Ended.Add(s.Rule(r).Expiry)):
		return "it was of a preview that is older than approvalExpiry"
	case s.Stack.Outside:
		return "the state has been changed outside stackrun, of which no preview warns"
	default:
		return s.Stack.overtaken(review.Preview)
	}
}

// overtaken says what has come between a preview and its deploy that its approvers knew nothing
// of, or returns "". A plan that was rejected or rolled back can come again with the same state.
func (d Deployment) overtaken(preview *Run) string {
	const before = "it was of a preview from before run "
	switch last := d.Attempted; {
	case last == nil || last.At.Before(preview.Ended):
		return ""
	case last.State != Succeeded:
		return before + last.Run + ", which ended as " + string(last.State)
	case last.Operation == Destroy:
		return before + last.Run + ", a destroy"
	case KindOf(last.Operation, last.Purpose).Apart():
		return before + last.Run + ", a " + string(last.Purpose)
	default:
		return ""
	}
}

// Departures says how the plan with which a run waits departs from a pull request's preview.
// A diff is nil if it is no longer stored. sameFiles is true if the two are known to have the
// same files, whatever their fingerprints say.
func (r *Run) Departures(preview *Run, previewed, planned *change.Diff, sameFiles bool) (lines []string) {
	if previewed == nil || planned == nil {
		lines = []string{"the two cannot be compared, as a diff is missing or has expired"}
	} else {
		lines = change.Differences(*previewed, *planned)
	}
	// The comment's table has the counts, and the preview's runner was free to make them up.
	counts := r.Changes
	if preview.Changes.Root == "" {
		// The comment has shown a preview that names no root with the root counted.
		counts.Root = ""
	}
	if was, is := preview.Changes.String(), counts.String(); len(lines) == 0 && was != is {
		lines = append(lines, fmt.Sprintf("counts: previewed %s, now %s", was, is))
	}
	was, is := preview.Revision.Fingerprint, r.Revision.Fingerprint
	if sameFiles {
		was.Files, was.Uses = is.Files, is.Uses
	}
	if changed := is.Changes(was); len(changed) > 0 {
		lines = append(lines, "its "+joinWords(changed)+" changed since the preview")
	}
	for _, name := range slices.Sorted(maps.Keys(r.Secrets)) {
		if preview.Premises.Secrets[name] != r.Secrets[name] {
			lines = append(lines, "secret "+name+" is not the version that it was at the preview")
		}
	}
	if preview.Premises.State != r.Approval.State {
		lines = append(lines, "the stack's state changed since the preview")
	}
	return lines
}
