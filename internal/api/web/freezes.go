package web

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/stackrun/stackrun/internal/config"
	"github.com/stackrun/stackrun/internal/lifecycle"
	"github.com/stackrun/stackrun/internal/protocol"
)

const (
	// maxBanner keeps many freezes from pushing each page's own content out of sight.
	maxBanner  = 3
	maxDeploys = 100
)

// freezeLengths are the form's choices, in hours.
var freezeLengths = []struct {
	hours int
	label string
}{{0, "Until it is thawed"}, {1, "1 hour"}, {4, "4 hours"}, {24, "1 day"}, {72, "3 days"}, {168, "7 days"}}

func freezesPage(v *visit) error { return v.show(freezesView(v, "", nil)) }

// actOnFreeze answers with a page, and not with a redirect, so that it can say what has become of the deploys.
func actOnFreeze(v *visit) (err error) {
	var changed protocol.Freeze
	action, pattern := v.r.PostFormValue("action"), strings.TrimSpace(v.r.PostFormValue("pattern"))
	switch hours, hoursErr := strconv.ParseUint(v.r.PostFormValue("hours"), 10, 16); {
	case action == "thaw":
		changed, err = post[protocol.Freeze](v, "/thaws", protocol.Thaw{Pattern: pattern})
	case action == "freeze" && hoursErr == nil:
		request := protocol.NewFreeze{Pattern: pattern, Reason: v.r.PostFormValue("reason")}
		if hours > 0 {
			request.Until = v.now.Add(time.Duration(hours) * time.Hour)
		}
		changed, err = post[protocol.Freeze](v, "/freezes", request)
	default:
		err = problem(http.StatusBadRequest, "the form asks for neither a freeze nor a thaw; reload the page")
	}
	if err != nil {
		return err
	}
	headline := "The freeze of " + changed.Pattern + " is over"
	if action == "freeze" {
		headline = changed.Pattern + " is frozen, and matches " + count(len(changed.Stacks), "stack") + " now"
	}
	return v.show(freezesView(v, headline, changed.Deploys))
}

// pauseMatching pauses or resumes each stack that matches a pattern and that the person operates.
func pauseMatching(v *visit) error {
	pattern, resumes := strings.TrimSpace(v.r.PostFormValue("pattern")), v.r.PostFormValue("action") == "resume"
	path, done := "/pauses", "Paused "
	if resumes {
		path, done = "/resumptions", "Resumed "
	}
	stacks, err := get[[]protocol.Stack](v, "/stacks")
	if err != nil {
		return err
	}
	var names []string
	var deploys []protocol.Run
	for _, stack := range stacks {
		if !config.Matches(pattern, stack.Name) || !v.person.On(config.Operator, stack.Name) || (resumes && !stack.Paused) {
			continue
		}
		changed, err := post[protocol.Stack](v, path, protocol.Pause{Stack: stack.Name, Reason: v.r.PostFormValue("reason"), KeepPin: true})
		if err != nil {
			return err
		}
		names, deploys = append(names, stack.Name), append(deploys, changed.Deploys...)
	}
	if len(names) == 0 {
		return problem(http.StatusNotFound, "that changes no stack which you operate; check the pattern, in which * stops at a slash")
	}
	return v.show(freezesView(v, done+lifecycle.Clip(strings.Join(names, ", "), 1000), deploys))
}
