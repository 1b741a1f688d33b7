package web

import (
	"slices"
	"strconv"

	"github.com/stackrun/stackrun/internal/compare"
	front "github.com/stackrun/stackrun/internal/overview"
	"github.com/stackrun/stackrun/internal/protocol"
)

// byProject is the view that shows projects against environments.
const byProject = "projects"

var filterLabels = map[string]string{
	"": "All", "person": "Need a person", "approval": "Awaiting approval", "failed": "Failed", "stopped": "Rejected or cancelled",
	"drifted": "Drifted", "paused": "Paused", "frozen": "Frozen", "stale": "Old secret", "busy": "Under way",
}

func stacksPage(v *visit) error {
	o, err := get[protocol.Overview](v, "/overview",
		"q", v.query("q"), "repository", v.query("repository"), "show", v.query("show"), "view", v.query("view"), "page", v.page())
	if err != nil {
		return err
	}
	v.freezes = o.Freezes
	return v.show(stacksView(v, o))
}

// frontLink returns the first page of the front page, with one of its choices changed.
func frontLink(v *visit, name, value string) string {
	var query []string
	for _, kept := range []string{"view", "show", "q", "repository"} {
		if kept != name {
			query = append(query, kept, v.query(kept))
		}
	}
	return link("/", append(query, name, value)...)
}

func overviewPager(v *visit, o protocol.Overview) pager {
	return v.pagerOf(o.Page, o.Pages, o.Skipped, len(o.Stacks), o.Total, "")
}

// spellCount writes a count that may be higher than is known.
func spellCount(c protocol.FilterCount) string {
	switch {
	case c.Unchecked == 0:
		return strconv.Itoa(c.Stacks)
	case c.Stacks == 0:
		return "?"
	default:
		return strconv.Itoa(c.Stacks) + "+"
	}
}

// unchecked returns how many more stacks the visit's filter may take.
func unchecked(v *visit, o protocol.Overview) int {
	return o.Counts[max(0, slices.IndexFunc(o.Counts, func(c protocol.FilterCount) bool { return c.Filter == v.query("show") }))].Unchecked
}

// overviewPoll is [pollSeconds] for all of a person's stacks, and for secrets and commits that are yet to be read.
func overviewPoll(v *visit, o protocol.Overview) string {
	return pollEvery(o.Active || unchecked(v, o) > 0 || slices.ContainsFunc(o.Stacks, func(s protocol.PlacedStack) bool { return s.Gap != nil && s.Gap.State == compare.Counting }))
}

func pollEvery(soon bool) string {
	if soon {
		return "2"
	}
	return "30"
}

// pollSeconds is how often a page that shows some stacks asks for news.
func pollSeconds(stacks ...protocol.Stack) string {
	return pollEvery(slices.ContainsFunc(stacks, func(s protocol.Stack) bool { return s.Current != nil && s.Current.State.Active() }))
}

var matches = front.Matches

var needActions = map[protocol.NeedKind]string{
	protocol.NeedRecovery: "Recover", protocol.NeedApproval: "Review the plan", protocol.NeedFix: "See why",
	protocol.NeedReconciling: "See the drift", protocol.NeedResuming: "Open",
}

// needLink returns the page on which a stack's need is met.
func needLink(stack string, need protocol.Need) string {
	if need.Run == "" || need.Kind == protocol.NeedResuming {
		return stackLink(stack)
	}
	return protocol.RunPage(need.Run)
}
