package web

import (
	"slices"

	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
	"github.com/stackrun/stackrun/internal/pull"
)

// commit is the page with a commit's account.
type commit struct {
	protocol.Progress
	// shown is this page's part of the verdicts.
	shown []protocol.Verdict
	pager pager
}

func commitPage(v *visit) error {
	p, err := get[protocol.Progress](v, "/progress", "repository", v.query("repository"), "commit", v.query("commit"))
	if err != nil {
		return err
	}
	c := commit{Progress: p}
	c.shown, c.pager = numbered(v, p.Verdicts, 100)
	return v.show(commitView(v, c))
}

func (c commit) pollSeconds() string { return pollEvery(c.Outcome == protocol.OutcomeRunning) }

// statuses returns those that say more than the verdicts do: the ones that are no stack's, and the first that the host lacks.
func (c commit) statuses() []protocol.CommitStatus {
	const most = 20
	others := slices.DeleteFunc(slices.Clone(c.Statuses), func(s protocol.CommitStatus) bool {
		return s.Context != lifecycle.SettingsContext && s.Context != pull.Context && s.Error == ""
	})
	return others[:min(len(others), most)]
}

// label is the text of a badge, with its colour.
type label struct {
	tone tone
	text string
}

// accountLabel sums up an account. verdicts are its first, which are the most pressing.
func accountLabel(a protocol.Account, verdicts []protocol.Verdict) label {
	switch {
	case len(a.Problems) > 0:
		return label{bad, "problem"}
	case len(verdicts) > 0 && verdicts[0].Outcome == protocol.OutcomeFailed, a.Outcome == protocol.OutcomeWaiting && len(verdicts) > 0 && verdicts[0].Run != "":
		return verdictLabel(verdicts[0])
	default:
		return outcomeLabels[a.Outcome]
	}
}

var outcomeLabels = map[protocol.Standing]label{
	protocol.OutcomeRunning: {busy, "running"}, protocol.OutcomeFailed: {bad, "still failing"}, protocol.OutcomeWaiting: {warning, "waiting"},
	protocol.OutcomeSucceeded: {good, "succeeded"}, protocol.OutcomeNothing: {plain, "no run"},
}

var obstacleLabels = map[lifecycle.Obstacle]label{
	lifecycle.ObstacleFailure: {bad, "still failing"}, lifecycle.Obstacle(lifecycle.Broken): {bad, "broken"}, lifecycle.ObstaclePin: {warning, protocol.Pinned},
	lifecycle.Obstacle(lifecycle.Removed): {plain, "removed"}, lifecycle.Obstacle(lifecycle.NoRef): {plain, "no code"},
}

func verdictLabel(v protocol.Verdict) label {
	switch {
	case v.Run == "":
		return obstacleLabels[v.Obstacle]
	case v.HeldBy != "":
		return label{warning, protocol.Held}
	case v.Outcome == protocol.OutcomeWaiting && v.State != lifecycle.AwaitingApproval:
		return outcomeLabels[v.Outcome]
	case v.Outcome == protocol.OutcomeReplaced:
		return label{plain, words(v.State)}
	default:
		return label{toneOf(v.State), words(v.State)}
	}
}

func deliveryLabel(d protocol.Delivery) label {
	switch {
	case d.Outcome != "":
		return accountLabel(d.Account, d.Stacks)
	case d.Result == protocol.ResultStarted || (d.Result == protocol.ResultIdle && d.Commit != ""):
		return label{plain, "see the commit"}
	case d.Result == protocol.ResultPending:
		return label{busy, "reading"}
	case d.Result == protocol.ResultIdle:
		return label{plain, "served"}
	default:
		return label{toneOf(d.Result), string(d.Result)}
	}
}

// verdictLink leads to a verdict's run, to the one whose result it repeats, or else to its stack.
func verdictLink(v protocol.Verdict) string {
	switch {
	case v.Run != "":
		return protocol.RunPage(v.Run)
	case v.Earlier != "":
		return protocol.RunPage(v.Earlier)
	default:
		return stackLink(v.Stack)
	}
}

func verdictName(v protocol.Verdict) string {
	if v.Operation == "" {
		return v.Stack
	}
	return string(v.Operation) + " of " + v.Stack
}

// repositoryOf returns that of a verdict's run, which may be downstream in another.
func (c commit) repositoryOf(v protocol.Verdict) string {
	return c.Runs[slices.IndexFunc(c.Runs, func(run protocol.CommitRun) bool { return run.ID == v.Run })].Repository
}
