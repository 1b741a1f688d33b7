package change

import (
	"fmt"
	"time"

	"github.com/stackrun/stackrun/internal/terminal"
)

// Bounds on what is kept of CloudTrail's events.
const (
	MaxCalls = 5
	// MaxTraced is how many resources' calls a result has, for the notification. The diff has all.
	MaxTraced = 50
)

// Trail is what CloudTrail has on a resource that has drifted.
type Trail struct {
	Since time.Time `json:"since" doc:"The start of the time in question."`
	Calls []Call    `json:"calls,omitempty" maxItems:"5" doc:"The write calls that name the resource and succeeded, newest first, without stackrun's own. Of one caller's repeated calls it has the last."`
	More  int       `json:"more,omitempty" doc:"How many older ones are left out."`
	Gap   string    `json:"gap,omitempty" maxLength:"600" doc:"Why the resource was not looked up, or why the list may be incomplete or too wide."`
}

// Call is one call to AWS. Its parameters are never kept.
type Call struct {
	Who     string    `json:"who" maxLength:"400" doc:"The caller's ARN, or the name of one of AWS's services."`
	At      time.Time `json:"at"`
	Action  string    `json:"action" maxLength:"200" doc:"The service and the call, such as s3:PutBucketTagging."`
	Source  string    `json:"source,omitempty" maxLength:"200" doc:"The source identity of the caller's session."`
	Through string    `json:"through,omitempty" maxLength:"200" doc:"The service that made the call for the caller."`
	Event   string    `json:"event" maxLength:"200" doc:"The event's ID in CloudTrail."`
}

// Cause is the trail of a resource, for those who have no diff.
type Cause struct {
	Resource string `json:"resource" maxLength:"200"`
	Trail
}

// Traced is a cause with the keys of the resource's drifts.
type Traced struct {
	Cause
	Keys []string `json:"keys" maxItems:"500"`
}

const moment = "2006-01-02 15:04:05 UTC"

// Caller says who made the call, with all that is known of them.
func (c Call) Caller() string {
	who := c.Who
	if c.Source != "" {
		who += " (source identity " + c.Source + ")"
	}
	if c.Through != "" {
		who += " through " + c.Through
	}
	return who
}

// Remark says what the calls do not: that there are none, or more, or that some may be missing. It can be "".
func (t Trail) Remark() string {
	switch {
	case t.More > 0 && t.Gap != "":
		return fmt.Sprintf("%d more not listed; %s", t.More, t.Gap)
	case t.More > 0:
		return fmt.Sprintf("%d more not listed", t.More)
	case t.Gap != "" || len(t.Calls) > 0:
		return t.Gap
	default:
		return "no write call names it since " + t.Since.UTC().Format(moment) + ", besides stackrun's own; a call takes some minutes to appear"
	}
}

// Lines describes the trail, with a line for each call.
func (t Trail) Lines() (lines []string) {
	for _, c := range t.Calls {
		lines = append(lines, terminal.Line(fmt.Sprintf("%s by %s at %s", c.Action, c.Caller(), c.At.UTC().Format(moment))))
	}
	if remark := t.Remark(); remark != "" {
		lines = append(lines, terminal.Line(remark))
	}
	return lines
}
