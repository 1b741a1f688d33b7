// Package comment writes the one comment that reports on a pull request. It owns the
// comment's wording, and what is left out when the host's size limit is reached.
//
// It does no I/O and remembers nothing. The comment is made anew from the runs each time,
// so a lost or repeated update does no harm.
package comment

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/pull"
)

// Comment is a report that is ready to be posted.
type Comment struct {
	Body string
	// Shows names the commit and the plans that a reader of it has seen.
	Shows []string
	// Previews are the runs, by stack, of the previews in it whose approvals may count after the merge.
	Previews map[string]string
	// Empty is true when it says only that nothing is touched.
	Empty bool
}

// Render writes a pull request's report in at most limit bytes. Where that is too few, the
// least important lines go first, and then the last rows of the table.
func Render(marker string, p pull.Pull, entries []*Entry, limit int) Comment {
	slices.SortStableFunc(entries, func(a, b *Entry) int { return cmp.Or(a.urgency()-b.urgency(), strings.Compare(a.Stack, b.Stack)) })
	var order []line
	for _, e := range entries {
		order = append(order, e.lines...)
	}
	before := func(a, b line) int { return cmp.Or(int(a.weight-b.weight), a.rank-b.rank) }
	slices.SortFunc(order, before)
	write := func(rows, lines int) string {
		return page{marker, p, entries, rows, func(l line) bool { return lines == len(order) || before(l, order[lines]) < 0 }}.String()
	}
	// most returns the highest count that fits, or 0.
	most := func(all int, text func(int) string) int {
		if len(text(all)) <= limit {
			return all
		}
		return max(0, sort.Search(all, func(n int) bool { return len(text(n)) > limit })-1)
	}
	// With very many stacks, a table that filled the comment would leave out why they fail.
	rows := most(len(entries), func(n int) string { return write(n, 0) + strings.Repeat(" ", limit/4) })
	c := Comment{
		Body:  write(rows, most(len(order), func(n int) string { return write(rows, n) })),
		Shows: []string{pull.HeadKey(p.Head)}, Empty: len(entries)+len(p.Problems)+len(p.Notes)+len(p.Settings) == 0,
	}
	c.Previews = map[string]string{}
	for _, e := range entries[:rows] {
		if e.approvable() {
			c.Previews[e.Stack] = e.Run.ID
		}
		if e.in(lifecycle.AwaitingApproval) {
			c.Shows = append(c.Shows, pull.PlanKey(e.Run))
		}
	}
	return c
}

// page is a report with some of its rows and lines.
type page struct {
	marker string
	pull.Pull
	entries []*Entry
	rows    int
	keeps   func(line) bool
}

func (p page) String() string {
	var text strings.Builder
	say := func(format string, args ...any) { fmt.Fprintf(&text, format+"\n", args...) }
	say("%s\n### stackrun\n\n%s\n", p.marker, p.headline())
	for _, problem := range p.Problems {
		say("- **Problem:** %s", span(lifecycle.Clip(problem.Error(), 500)))
	}
	for _, note := range p.Notes {
		say("- %s", sentence(note))
	}
	if len(p.Settings) > 0 {
		say("\nThis pull request changes these settings:\n")
	}
	for _, change := range p.Settings {
		say("- %s", settingLine(change))
	}
	if len(p.entries) > 0 {
		say("\n| Stack | Run | State | Delete | Replace | Update | Create |\n|---|---|---|--:|--:|--:|--:|")
	}
	for _, e := range p.entries[:p.rows] {
		say("%s", e.row())
	}
	if more := len(p.entries) - p.rows; more > 0 {
		say("\n%d more do not fit in this table. `stackrun runs` lists them.", more)
	}
	if p.More > 0 {
		say("\nThis pull request changes %s not previewed, because the limit is %d.", lifecycle.Counted(p.More, "more stack", "that was", "that were"), pull.MaxRows)
	}
	text.WriteString(p.overlaps())
	for _, e := range p.entries[:p.rows] {
		text.WriteString(e.details(p.keeps))
	}
	if len(p.Downstream) > 0 {
		say("\nThese stacks wait for the ones above, and may run after them: %s", span(lifecycle.Clip(strings.Join(p.Downstream, ", "), 3000)))
	}
	if slices.ContainsFunc(p.entries, func(e *Entry) bool { return e.in(lifecycle.AwaitingApproval) }) {
		say("\nTo answer every plan that awaits approval, comment `/stackrun approve` or `/stackrun reject`. Add a stack's name to answer only its plan.")
	}
	if p.Open && slices.ContainsFunc(p.entries, (*Entry).approvable) {
		say("\nAn approving review, or the comment `/stackrun approve`, also approves these previews for the stacks that have `fromPullRequest`. " +
			"Each deploys after the merge if its plan is still the same.")
	}
	return text.String()
}

// approvable reports whether the entry is a preview whose approvals may count after the merge.
func (e *Entry) approvable() bool {
	return e.Kind == Preview && e.in(lifecycle.Succeeded) && e.Run.Premises != nil
}

func (p page) headline() string {
	head, branch := span(lifecycle.Short(p.Head)), span(p.Branch)
	switch {
	case p.Merged != "":
		return fmt.Sprintf("This pull request was merged as commit %s.", span(lifecycle.Short(p.Merged)))
	case !p.Open:
		return fmt.Sprintf("This pull request was closed at commit %s.", head)
	case len(p.entries) == 0:
		return fmt.Sprintf("Commit %s has no stack to preview.", head)
	case p.Barred():
		return fmt.Sprintf("Commit %s is from a fork. It runs once someone with write access has read it and commented `/stackrun preview`.", head)
	case len(p.OutOfDate()) > 0:
		return fmt.Sprintf("**This is out of date.** Since commit %s was previewed, %s has moved or a stack has been deployed. "+
			"stackrun will preview it again. To have that done at once, comment `/stackrun preview`.", head, branch)
	default:
		return fmt.Sprintf("This previews what would change if you merged commit %s into %s (at %s). To preview it again, comment `/stackrun preview`.",
			head, branch, span(lifecycle.Short(p.Base)))
	}
}

func (e *Entry) row() string {
	kind := string(e.Kind)
	counts := " | | | |"
	if e.Link != "" {
		kind = "[" + kind + "](" + e.Link + ")"
	}
	if e.in(lifecycle.Succeeded, lifecycle.AwaitingApproval) {
		c := e.Run.Changes.Resources()
		counts = fmt.Sprintf(" %s | %s | %d | %d |", alarming(c.Delete), alarming(c.Replace), c.Update, c.Create)
	}
	// A stack's name has no character that means anything in a table.
	return fmt.Sprintf("| %s | %s | %s |%s", span(e.Stack), kind, e.state(), counts)
}

func alarming(n int) string {
	if n == 0 {
		return "0"
	}
	return fmt.Sprintf("**%d**", n)
}

func (e *Entry) details(keeps func(line) bool) string {
	var kept []string
	for _, l := range e.lines {
		if keeps(l) {
			kept = append(kept, l.text)
		}
	}
	if len(kept) == 0 {
		return ""
	}
	open, rest := "", ""
	if e.urgency() <= 1 || e.Kind == Review {
		open = " open"
	}
	if left := e.left + len(e.lines) - len(kept); left > 0 {
		rest = fmt.Sprintf("\n%s: [all of it](%s), or `stackrun show %s`.\n", lifecycle.Count(left, "more line"), e.Link, e.Run.ID)
	}
	return fmt.Sprintf("\n<details%s><summary><code>%s</code>: %s, run %s</summary>\n\n%s%s\n</details>\n", open, e.Stack, e.Kind, e.Run.ID, fence(kept), rest)
}
