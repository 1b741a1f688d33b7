package web

import (
	"net/http"
	"strconv"
	"strings"
	"time"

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

func freezesPage(v *visit) error { return v.show(freezesView(v, "", protocol.Freeze{})) }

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
	return v.show(freezesView(v, action, changed))
}
