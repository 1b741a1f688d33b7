package web

import "github.com/stackrun/stackrun/internal/protocol"

func runsPage(v *visit) error {
	runs, pager, err := searched[protocol.Run](v, 30, "/runs",
		"stack", v.query("stack"), "state", v.query("state"), "operation", v.query("operation"), "commit", v.query("commit"))
	if err != nil {
		return err
	}
	return v.show(runsView(v, runs, pager))
}

func deliveriesPage(v *visit) error {
	repositories, err := get[[]protocol.Repository](v, "/repositories")
	if err != nil {
		return err
	}
	deliveries, pager, err := searched[protocol.Delivery](v, 20, "/deliveries",
		"repository", v.query("repository"), "commit", v.query("commit"))
	if err != nil {
		return err
	}
	return v.show(deliveriesView(v, repositories, deliveries, pager))
}

// rowRuns is how many of a delivery's runs its row lists.
const rowRuns = 10

// inTheWay returns those of the stacks that did not run which are not as Git asks, and the others.
func inTheWay(idle []protocol.Verdict) (notable, others []protocol.Verdict) {
	n := 0
	for n < min(len(idle), rowRuns) && idle[n].Obstacle != "" {
		n++
	}
	return idle[:n], idle[n:]
}

// aside says in brackets, to follow its name, how a verdict's run or stack stands.
func aside(v protocol.Verdict) string {
	text := verdictLabel(v).text
	if v.HeldBy != "" {
		text += " by " + v.HeldBy
	}
	switch {
	case text == "":
		return ""
	case v.Joined:
		return " (joined, " + text + ")"
	default:
		return " (" + text + ")"
	}
}
