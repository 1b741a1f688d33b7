package web

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/stackrun/stackrun/internal/change"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

// The plans on a page share what one diff's page may hold.
const (
	waitingRows  = 20
	planFindings = 5
)

// waitingList is the page of what waits for the viewer.
type waitingList struct {
	total  int
	plans  []waitingPlan
	others []protocol.Waiting
	pager  pager
	// answered and refused say what came of the form that led here.
	answered, refused []answerNote
}

// waitingPlan is a run with as much of its diff as the page has room for.
type waitingPlan struct {
	protocol.RunDetail
	entries  []diffEntry
	findings []change.Finding
	// stored is false if there is no diff, and cut is true if some of it is left out.
	stored, cut bool
	trimmed     bool
}

// ticket is what a plan's tick box sends, so that the form answers no other plan.
func (p waitingPlan) ticket() string { return p.ID + ":" + strconv.Itoa(p.Plan) }

type answerNote struct{ run, text string }

func waitingPage(v *visit) error { return showWaiting(v, http.StatusOK, waitingList{}) }

func showWaiting(v *visit, status int, list waitingList) error {
	all, err := get[[]protocol.Waiting](v, "/waiting")
	if err != nil {
		return err
	}
	list.total = len(all)
	all, list.pager = numbered(v, all, waitingRows)
	var planned []string
	for _, item := range all {
		if item.Need.Kind == protocol.NeedApproval {
			planned = append(planned, item.Need.Run)
		} else {
			list.others = append(list.others, item)
		}
	}
	for _, id := range planned {
		// The plan's number and its diff come in one answer, so they belong together.
		run, err := get[protocol.RunDetail](v, protocol.RunPage(id))
		if err != nil {
			return err
		}
		if run.State == lifecycle.AwaitingApproval {
			list.plans = append(list.plans, fitPlan(run, diffBytes/len(planned)))
		}
	}
	return v.render(status, waitingView(v, list))
}

func fitPlan(run protocol.RunDetail, room int) waitingPlan {
	diff := run.Diff
	run.Diff = nil
	plan := waitingPlan{RunDetail: run, stored: diff != nil}
	if diff == nil {
		return plan
	}
	plan.findings = findings(diff)
	plan.findings = plan.findings[:min(len(plan.findings), planFindings)]
	plan.cut, plan.trimmed = len(diff.Findings) > planFindings, diff.Trimmed
	for _, resource := range entriesOf(diff) {
		entry, weight := fit(resource)
		room -= weight + rowBytes
		if room < 0 || len(plan.entries) == diffResources {
			plan.cut = true
			break
		}
		plan.entries = append(plan.entries, entry)
	}
	return plan
}

var answerWords = map[protocol.Action]string{protocol.Approve: "approved", protocol.Reject: "rejected"}

// answerTicked approves or rejects each ticked plan. One that is refused does not stop the rest.
func answerTicked(v *visit) error {
	action := protocol.Action(v.r.PostFormValue("action"))
	tickets := v.r.PostForm["plan"]
	if answerWords[action] == "" || len(tickets) > waitingRows {
		return errBadAnswers
	}
	if len(tickets) == 0 {
		return problem(http.StatusBadRequest, "no plan is ticked, so nothing was "+answerWords[action]+"; go back and tick the plans to answer")
	}
	plans := make([]protocol.Run, len(tickets))
	for i, ticket := range tickets {
		id, text, _ := strings.Cut(ticket, ":")
		// The API takes 0 for whichever plan there is.
		number, err := strconv.Atoi(text)
		if err != nil || number < 1 || id == "" {
			return errBadAnswers
		}
		plans[i] = protocol.Run{ID: id, Plan: number}
	}
	list, status := waitingList{}, http.StatusOK
	for _, plan := range plans {
		run, err := post[protocol.Run](v, link(protocol.RunPage(plan.ID)+"/"+string(action), "plan", strconv.Itoa(plan.Plan)), protocol.None{})
		if refusal, ok := errors.AsType[*protocol.Error](err); ok {
			list.refused = append(list.refused, answerNote{plan.ID, fmt.Sprintf("Not %s: %s.", answerWords[action], refusal.Detail)})
			status = http.StatusConflict
			continue
		} else if err != nil {
			return err
		}
		text := fmt.Sprintf("You %s plan %d of %s.", answerWords[action], plan.Plan, run.Stack)
		if run.State == lifecycle.AwaitingApproval {
			text += " It needs further approvals."
		}
		list.answered = append(list.answered, answerNote{run.ID, text})
	}
	return showWaiting(v, status, list)
}

var errBadAnswers = problem(http.StatusBadRequest, "the form does not say which plans it answers, or how; reload the page")
